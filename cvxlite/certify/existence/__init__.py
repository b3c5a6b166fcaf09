"""Whether a model has a solution, and whether its objective is coercive.

This package searches for proofs. Each is put to the tests of `verifier.existence` before it becomes a verdict.
"""

from .coercivity import settle_coercivity
from .findings import Existence
from .narrowing import solved_on_face
from .settle import existence_by_structure, settle_existence

__all__ = ["Existence", "existence_by_structure", "settle_coercivity", "settle_existence", "solved_on_face"]
