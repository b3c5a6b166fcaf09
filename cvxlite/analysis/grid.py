"""The values that a path visits: the caller's, checked, or a grid that suits the parameter's part in the model."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from ..errors import Error, did_you_mean
from ..expression import Parameter
from ..expression.node import describe_shape
from ..expression.values import real_array
from ..problem import Problem
from ..solvers.arrays import Array
from ..solvers.composite import Composite, Term
from ..solvers.control import Control
from ..solvers.functions import Differentiable, Piecewise
from .threshold import cost_as_penalty, is_gauge, largest_useful_weight
from .trees import at_value
from .weights import Weighing, weighing

SMOOTH_DEPTH = 1e-5
"""The end of a ridge's grid, as a share of the weight at which it bends as much as the loss."""
FADED = 0.01
"""A ridge's grid starts where the penalty is this share of what it has cost the objective."""
SPREAD = 100.0


def parameter_name(problem: Problem, parameter: str | Parameter) -> str:
    name = parameter.name if isinstance(parameter, Parameter) else parameter
    known = problem.parameters
    scalars = {key for key, data in known.items() if data.stored.size == 1} | (problem.model.structural - known.keys())
    if not isinstance(name, str):
        raise Error(f"a path runs over a parameter or its name, not {name!r}")
    if name in known and name not in scalars:
        raise Error(f"a path runs over a scalar, but {name} is {describe_shape(known[name].shape)}")
    if name not in scalars:
        offer = f"it has {', '.join(sorted(scalars))}" if scalars else "name one with param or cl.Parameter"
        raise Error(f"the model has no parameter {name}; {offer}.{did_you_mean(name, scalars)}")
    return name


def grid(problem: Problem, name: str, values: Any, count: int, depth: float | None, control: Control) -> Array:
    if values is not None:
        return _checked(values, name)
    if not isinstance(count, Integral) or not 1 <= count <= 10**6:
        raise Error(f"count must be a whole number from 1 to a million, not {count!r}")
    if depth is not None and not (isinstance(depth, Real) and 0 < depth < 1):
        raise Error(f"depth is the last value over the first, so it lies between 0 and 1, not {depth!r}")
    if name in problem.binding.template.structural:
        raise Error(f"{name} sets the structure of the model, so it has no default grid: give the values")
    if not ((weighed := weighing(problem, name)) and (ends := _ends(weighed, name, control))):
        return _around_present(problem, name, count, depth)
    first, default_depth = ends
    return first * np.geomspace(1, depth or default_depth, count)


def _checked(values: Any, name: str) -> Array:
    try:
        numbers = np.array(real_array(values if hasattr(values, "__array__") else list(values), name), dtype=float)
    except (TypeError, ValueError):
        raise Error(f"the values of {name} must be a list of numbers") from None
    if numbers.ndim != 1 or not len(numbers) or not np.isfinite(numbers).all():
        raise Error(f"the values of {name} must be a non-empty list of finite numbers")
    return numbers


def _ends(weighed: Weighing, name: str, control: Control) -> tuple[float, float] | None:
    """The first value and the depth, for a weight in the objective."""
    problem, unit, weighted = weighed.unit, weighed.unit.form.composite, weighed.terms
    if weighed.cost.any():
        if (with_term := cost_as_penalty(unit, weighed.cost, control)) is None:
            return None
        unit, weighted = with_term, [*weighted, len(unit.terms)]
    gauges = [unit.terms[index] for index in weighted if is_gauge(unit.terms[index].function)]
    is_loss = any(np.any(unit.terms[i].offset) and unit.terms[i].map.is_dense for i in weighted)
    if gauges and not is_loss and (largest := largest_useful_weight(unit, weighted, control)):
        return largest, _depth(unit, gauges)
    if weighed.cost.any() or not (balance := _balance(unit, weighted)):
        return None
    if is_loss:
        return balance / SMOOTH_DEPTH, SMOOTH_DEPTH * FADED
    first = _faded(problem, name, weighted, balance, control)
    return first, SMOOTH_DEPTH * balance / first


def _depth(problem: Composite, gauges: list[Term]) -> float:
    """With few rows, small weights only interpolate. Differences sum their multipliers, so their λmax is high."""
    if any(term.map.selection is None and term.map.rows > 1 for term in gauges):
        return 1e-5 if any(term.map.stencil and len(term.map.stencil.taps) > 2 for term in gauges) else 1e-4
    rows = sum(term.map.rows for term in problem.terms if term not in gauges and term.map.selection is None)
    return 1e-3 if rows > problem.size else 1e-2


def _balance(problem: Composite, weighted: list[int]) -> float:
    """The weight at which these terms bend as much as the others, along random directions."""
    directions = np.random.default_rng(0).standard_normal((4, problem.size))
    # An intercept that only the loss touches has other units than the coefficients.
    sides = [[term for i, term in enumerate(problem.terms) if (i in weighted) == side] for side in (False, True)]
    for terms in sides:
        directions *= sum((term.map.abs_rmatvec(np.ones(term.map.rows)) for term in terms), np.zeros(problem.size)) > 0
    rest, own = (sum(_bend(term, direction) for term in terms for direction in directions) for terms in sides)
    return rest / own if own and np.isfinite(rest / own) else 0.0


def _bend(term: Term, direction: Array) -> float:
    """d'Hd, with a kink spread over the distance at which the term's offset puts it."""
    function, change = term.function, term.map.matvec(direction)
    if isinstance(function, Differentiable):
        hessian = function.derivatives(np.ones(function.size))[2]
        return float(change @ (hessian * change if hessian.ndim == 1 else hessian @ change))
    if not isinstance(function, Piecewise) or function.has_boundary:
        return 0.0
    if function.curvature is not None:
        return float(change @ (function.curvature * change))
    distance = np.mean(np.abs(term.offset))
    return float(change @ ((function.upper - function.lower) * change)) / distance if distance else 0.0


def _faded(problem: Problem, name: str, weighted: list[int], balance: float, control: Control) -> float:
    """The first power of ten times `balance` from which more weight changes the fit but little."""
    least = at_value(problem, name, balance * FADED).attempt(control).objective
    for value in balance * np.logspace(1, 12, 12):
        problem = at_value(problem, name, value)
        result = problem.attempt(control)
        if result.status != "optimal":
            break
        terms, x = problem.form.composite.terms, result.finding.attempt.solution.x
        penalty = sum(terms[index].function.value(terms[index].argument(x)) for index in weighted)
        if penalty <= FADED * abs(result.objective - least):
            break
    return float(value)


def _around_present(problem: Problem, name: str, count: int, depth: float | None) -> Array:
    """For a bound, a threshold or a kernel's width: those values around the present one that the model admits."""
    present = float(np.sum(problem.parameters[name].value))
    if not present or not np.isfinite(present):
        raise Error(
            f"{name} is not the weight of a penalty and is now {present:g}, so no grid follows: give the values"
        )

    def admits(value: float) -> bool:
        try:
            return at_value(problem, name, value).convex.verdict == "yes"
        except Error:
            return False

    depth = depth or SPREAD**-2
    values = np.array([value for value in present * np.geomspace(depth**-0.5, depth**0.5, count) if admits(value)])
    if 4 * len(values) < count:
        raise Error(f"the model admits few values of {name} around {present:g}: give the values")
    return values
