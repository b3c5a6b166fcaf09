"""The examples of every cone that cvxlite defines. Subclassing `Cone` enrols one."""

from inspect import isabstract

import cvxlite.atoms  # noqa: F401  A cone may be defined beside the atom that uses it.
from cvxlite.solvers.functions import Cone


def examples_of(kind):
    own = [] if isabstract(kind) else kind.examples()
    return own + [cone for child in kind.__subclasses__() for cone in examples_of(child)]


CONES = {f"{type(cone).__name__} {cone.size}": cone for cone in examples_of(Cone)}
