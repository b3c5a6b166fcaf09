"""The public face of the verifier."""

from collections.abc import Mapping
from typing import Any

from .errors import Error, within_memory
from .problem import Problem
from .result import Result
from .verifier.result import objection


@within_memory()
def verify(problem: Problem, result: Result | Mapping[str, Any]) -> bool:
    """Whether every claim of a saved result, or of {"certificate": ...} alone, holds. Nothing is solved."""
    if not isinstance(problem, Problem):
        raise Error(f"verify takes the problem first and then its result, not a {type(problem).__name__}")
    if problem.is_distributed:
        raise Error("verify needs the rows in memory, and Dask data is never gathered silently")
    problem.check_unchanged()
    return objection(problem.binding, result.to_dict() if isinstance(result, Result) else result) is None
