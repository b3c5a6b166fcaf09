"""How far a computed optimum can be trusted when its faces are read, in measures that ignore the data's units.

The error is the natural residual: the largest relative change of one argument, multiplier or cost that an exact
optimum would need. The distance to such an optimum is the error times a condition number, which `doubt` allows for.
"""

from collections.abc import Container
from dataclasses import dataclass, replace
from math import isnan
from typing import Any

import numpy as np

from .arrays import EPS, Array, Mask, first_magnitudes, has_nonzero, has_zero, spread
from .composite import Composite, Dual, Term
from .functions import Differentiable, Function, Piecewise
from .functions.faces import Face, Pair, has_faces, mismatch, slope_size
from .typical import variable_sizes

TINY = 1e-150
LEAST_ROUGH_DOUBT = 1e-4
SAMPLED_ROWS, SAMPLED_SHARE = 64, 16
"""The first rows of tall dense data stand in for all: so many, or one in so many."""
MOST_DOUBT = 0.1
"""Beyond this nothing can be read from a point."""
BEND = 1e-4
"""A gradient's size is at least its change when the argument moves by this share."""


@dataclass(frozen=True, eq=False)
class Gauge:
    x: Array
    x_size: Array
    pairs: dict[Term, Pair]
    error: float
    doubt: float

    @property
    def is_usable(self) -> bool:
        return self.doubt <= MOST_DOUBT

    def at_end(self, term: Term, face: Face) -> Mask:
        """The rows that are at the end of their half-line, to rounding."""
        assert face.side is not None and face.slack is not None
        noise = 1e-10 * term.argument_size(self.x) + 1e-13 * self.pairs[term].u_size
        return (face.side != 0) & (face.slack <= noise)

    def clearly_moved(self, change: Array) -> Mask:
        """Which of the leading variables a change moves by more than their error."""
        count = len(change)
        return np.abs(change) > self.doubt / 4 * self.x_size[:count] + 1e-7 * np.abs(self.x[:count])


def rough_gauge(problem: Composite, x: Array, z: Dual) -> Gauge:
    """A gauge of only the terms that set their multipliers' size, with generous doubt. It costs about one A'z."""
    pairs, duals, estimated, magnitudes = {}, list(z), [], np.abs(x)
    for index, term in enumerate(problem.terms):
        if has_faces(term.function) and not has_zero(z_size := slope_size(term.function)):
            u, z_size = term.argument(x), spread(z_size, term.map.rows)
            duals[index] = term.function.repair_dual(u, z[index])
            if isinstance(term.function, Piecewise) and term.map.is_dense and term.map.rows > 4 * SAMPLED_ROWS:
                estimated.append(term)
            reach = np.abs(u - term.offset) if term in estimated else term.map.abs_matvec(magnitudes)
            pairs[term] = Pair(u, duals[index], reach + (np.abs(term.offset) + TINY), z_size)
    if not pairs:
        return Gauge(x, magnitudes, pairs, np.inf, np.inf)
    residual, forces = problem.dual_residual(duals), _forces(pairs, estimated)
    imbalance, misfit = _imbalance(residual, forces), _misfit(pairs)
    # Sizes that are too small overstate an error. Only if that adds to the doubt are they worth a pass over A.
    if estimated and (_doubt(imbalance) > LEAST_ROUGH_DOUBT or not forces.all()):
        imbalance = _imbalance(residual, _forces(pairs))
    if estimated and _doubt(misfit) > LEAST_ROUGH_DOUBT:
        for term in estimated:
            pairs[term] = replace(pairs[term], u_size=term.argument_size(x) + TINY)
        misfit = _misfit(pairs)
    error = max(imbalance, misfit)
    return Gauge(x, magnitudes, pairs, error, max(_doubt(error), LEAST_ROUGH_DOUBT))


def _forces(pairs: dict[Term, Pair], sampled: Container[Term] = ()) -> Array:
    """Σ |A|' z_size, to which a sampled term adds only its first rows."""
    forces: Any = 0.0
    for term, pair in pairs.items():
        sizes = pair.z_size
        if term in sampled:
            sizes = first_magnitudes(sizes, max(SAMPLED_ROWS, len(sizes) // SAMPLED_SHARE))
        forces = forces + term.map.abs_rmatvec(sizes)
    return forces


def full_gauge(problem: Composite, x: Array, z: Dual) -> Gauge:
    """A gauge of all terms, in which typical sizes stand in for those that vanish."""
    typical, magnitudes = variable_sizes(problem, x), np.abs(x)
    x_size = magnitudes + typical
    has_objective = problem.has_cost or not all(term.function.is_constraint for term in problem.terms)
    z = z if has_objective else problem.zero_dual()
    bare, reaches = [], []
    for term, part in zip(problem.terms, z, strict=True):
        u, offset, reach = term.argument(x), np.abs(term.offset), term.map.abs_matvec(typical)
        # A row's own offset shows its scale better than a guess from other rows does.
        floor = np.where(offset > 0, np.minimum(reach, 1e3 * offset), reach) if has_nonzero(offset) else reach
        u_size = term.map.abs_matvec(magnitudes) + floor + (offset + TINY)
        part = _subgradient(term.function, u, part)
        bend = term.function.dual_noise(u, BEND * u_size)
        bare.append(Pair(u, part, u_size, np.abs(part) + slope_size(term.function) + (0 if bend is None else bend)))
        reaches.append(reach)
    energy = float(np.abs(problem.cost) @ typical) + sum(p.z_size @ r for p, r in zip(bare, reaches, strict=True))
    share = energy / max(sum(map(len, reaches)), problem.size) or 1.0
    pairs = {
        term: Pair(pair.u, pair.z, pair.u_size, pair.z_size + share / np.where(reach > 0, reach, pair.u_size))
        for term, pair, reach in zip(problem.terms, bare, reaches, strict=True)
    }
    residual, forces = np.zeros(problem.size), np.abs(problem.cost)
    if has_objective:
        residual = problem.dual_residual([pair.z for pair in bare])
        forces = sum((term.map.abs_rmatvec(pair.z_size) for term, pair in pairs.items()), forces)
    error = max(_imbalance(residual, forces), _misfit(pairs))
    return Gauge(x, x_size, pairs, error, _doubt(error))


def _subgradient(function: Function, u: Array, z: Array) -> Array:
    if isinstance(function, Piecewise) and function.curvature is not None:
        return function.slopes(u)
    return function.repair_dual(u, z)


def _imbalance(residual: Array, forces: Array) -> float:
    scale = forces if forces.all() else np.where(forces > 0, forces, np.inf)
    return _worst([(np.abs(residual) / scale).max(initial=0.0)])


def _misfit(pairs: dict[Term, Pair]) -> float:
    """How far the multipliers are from being subgradients."""
    errors: list[float] = []
    for term, pair in pairs.items():
        function = term.function
        if has_faces(function) or (isinstance(function, Piecewise) and function.is_equality):
            errors.append(mismatch(function, pair))
        elif isinstance(function, Differentiable):
            errors.append((np.abs(function.derivatives(pair.u)[1] - pair.z) / pair.z_size).max(initial=0.0))
    return _worst(errors)


def _worst(errors: list[float]) -> float:
    return np.inf if any(map(isnan, errors)) else float(max([EPS, *errors]))


def _doubt(error: float) -> float:
    return float(10 * error ** (2 / 3))
