"""What a worker computes on one block of rows, by binding the model's own loss to it. Nothing grows with the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgeqrt

from ..atoms.checks import Checked
from ..atoms.losses import TWO_CLASS_LABELS
from ..expression import postorder
from ..expression.evaluation import Evaluator
from ..form.binding import Binding
from ..form.form import Point
from ..form.rules import NotByRules
from ..form.template import lower
from ..model import Model
from ..solvers.accuracy import ROUNDING
from ..solvers.arrays import Array, dense, pick, spread
from ..solvers.composite import Composite
from ..solvers.functions import Piecewise, Smooth
from ..solvers.functions.curves import Exp, Softplus
from .split import refuse

PANEL_ENTRIES = 1 << 16
"""Rows are taken in panels that stay in the cache."""
NEAR_KNOT = 1e-6
IDLE_CURVATURE = 1e-3
"""The share of its curvature that damping gives to a row whose loss is zero nearby."""
STILL = 1e-13
"""A row does not move along a direction if its terms cancel to this share."""

Loss = Piecewise | Smooth


@dataclass(frozen=True, eq=False)
class Expansion:
    """The loss to second order at a point, with the sizes against which its errors are measured."""

    value: float
    magnitude: float
    gradient: Array
    gradient_magnitude: Array
    gradient_noise: Array
    value_noise: float
    hessian: Array
    root: Array
    """R with R'R equal to the Hessian, if it was asked for; otherwise it has no rows."""
    kinds: frozenset[str]
    """`linear`, `square`, `knotted` (Huber, squared hinge) or `flattening` (exp, softplus)."""
    labels: frozenset[tuple[str, float]]
    """The values in each vector of two-class labels."""

    @staticmethod
    def total(parts: Sequence["Expansion"]) -> "Expansion":
        def joined(name: str) -> Any:
            values = [getattr(part, name) for part in parts]
            if name == "root":
                return stacked_root(values)
            return frozenset().union(*values) if name in ("kinds", "labels") else sum(values)

        with np.errstate(all="ignore"):
            return Expansion(*(joined(field.name) for field in fields(Expansion)))


def stacked_root(parts: Sequence[Array]) -> Array:
    """The triangular factor of matrices one above another: one step of a tall-skinny QR."""
    matrix = np.concatenate(parts, out=np.empty((sum(map(len, parts)), parts[0].shape[1]), order="F"))
    if not len(matrix):
        return matrix
    return np.triu(dgeqrt(min(16, *matrix.shape), matrix, overwrite_a=True)[0][: matrix.shape[1]])


def value(model: Model, point: Point) -> float:
    return float(np.sum(Evaluator().at([model.objective], point)[0][model.objective]))


def expansion(model: Model, x: Array, damping: float, by_qr: bool) -> Expansion:
    """`damping`, from 0 to 1, lends curvature to the straight parts of a loss; at 1 it majorises Huber's."""
    evaluator = Evaluator()
    problem = _bound(model, evaluator)
    total, magnitude = problem.constant + float(problem.cost @ x), float(np.abs(problem.cost) @ np.abs(x))
    gradient, sizes = problem.cost.copy(), np.stack([np.abs(problem.cost), np.zeros(len(x))])
    hessian, root, value_noise = np.zeros((len(x), len(x))), np.zeros((0, len(x))), 0.0
    scratch = np.empty((_panel_height(problem), len(x)))
    for loss, design, offset in _panels(problem):
        u, absolute = design @ x + offset, np.abs(design, out=scratch[: len(design)])
        part, z, curvature = loss.derivatives(u)
        noise = ROUNDING * (absolute @ np.abs(x) + np.abs(offset))
        total, magnitude = total + part, magnitude + loss.magnitude(u, part)
        gradient += z @ design
        wobble = curvature * noise
        sizes += np.stack([np.abs(z), wobble]) @ absolute
        value_noise += float((np.abs(z) + wobble) @ noise + abs((u - offset) @ np.clip(z, -wobble, wobble)))
        if isinstance(loss, Piecewise) and loss.curvature is not None and not loss.is_square:
            lent = np.where(z == 0, IDLE_CURVATURE * loss.curvature, z / u)
            curvature = np.where(curvature > 0, curvature, damping * lent)
        weighted = np.multiply(design, np.sqrt(curvature)[:, None], out=absolute)
        hessian += weighted.T @ weighted
        root = stacked_root([root, weighted]) if by_qr else root
    kinds = frozenset([*(_kind(term.function) for term in problem.terms), *["linear"] * bool(problem.cost.any())])
    labels = _labels(model, evaluator)
    return Expansion(total, magnitude, gradient, sizes[0], sizes[1], value_noise, hessian, root, kinds, labels)


def curved_root(model: Model, x: Array) -> Array:
    """The triangular factor of the unweighted rows whose loss is surely strictly convex at x."""
    root = np.zeros((0, len(x)))
    for loss, design, offset in _panels(_bound(model, Evaluator())):
        if _kind(loss) == "knotted":
            u, (low, high) = design @ x + offset, _knots(loss)
            doubt = NEAR_KNOT * (np.abs(u - offset) + np.abs(offset))
            design = design[(low + doubt < u) & (u < high - doubt)]
        root = stacked_root([root, design])
    return root


def straight_reach(model: Model, x: Array, directions: Array) -> Array:
    """For each column, how far from x the loss stays linear along it."""
    reach = np.full(directions.shape[1], np.inf)
    for loss, design, offset in _panels(_bound(model, Evaluator())):
        rates = design @ directions
        moves = np.abs(rates) > STILL * (np.abs(design) @ np.abs(directions))
        u, (low, high) = design @ x + offset, _knots(loss)
        above, below = (u - high)[:, None], (u - low)[:, None]
        steps = np.where(above >= 0, np.where(rates > 0, np.inf, -above / rates), 0.0)
        steps = np.where(below <= 0, np.where(rates < 0, np.inf, -below / rates), steps)
        reach = np.minimum(reach, np.where(moves, steps, np.inf).min(axis=0))
    return reach


def _bound(model: Model, evaluator: Evaluator) -> Composite:
    try:
        form = Binding(lower(model, evaluator), evaluator).form()
    except NotByRules:
        refuse("the composition rules do not prove its loss convex")
    if form.composite.size > form.user_size:
        refuse("its loss nests one nonlinear function in another")
    for term, origin in zip(form.composite.terms, form.origins, strict=True):
        if not _kind(term.function):
            refuse(
                f"{origin.text} is not a smooth loss of one prediction that may take any value; use squared, huber,"
                " logistic, binomial, poisson_log, gamma_log or squared_hinge"
            )
    return form.composite


def _kind(loss: object) -> str:
    if isinstance(loss, Piecewise) and not loss.is_polyhedral:
        return "square" if loss.is_square else "knotted"
    return "flattening" if isinstance(loss, Smooth) and isinstance(loss.curve, Exp | Softplus) else ""


def _knots(loss: Loss) -> tuple[Array, Array]:
    """The ends of the interval on which each row's loss is strictly convex."""
    if isinstance(loss, Smooth) or loss.curvature is None:
        return np.full(loss.size, -np.inf), np.full(loss.size, np.inf)
    return spread(loss.lower / loss.curvature, loss.size), spread(loss.upper / loss.curvature, loss.size)


def _panel_height(problem: Composite) -> int:
    return max(PANEL_ENTRIES // problem.size, 8 * problem.size)


def _panels(problem: Composite) -> Iterator[tuple[Loss, Array, Any]]:
    """A few rows at a time, with their dense design, which overwrites the last."""
    for term in problem.terms:
        assert isinstance(term.function, Loss)
        buffer = np.zeros((min(_panel_height(problem), term.map.rows), problem.size))
        for first in range(0, term.map.rows, len(buffer)):
            stop = min(first + len(buffer), term.map.rows)
            rows, design = np.arange(first, stop), buffer[: stop - first]
            for piece in term.map.pieces:
                scale = np.reshape(pick(piece.scale, rows), (-1, 1))
                np.multiply(dense(piece.block.matrix[first:stop]), scale, out=design[:, piece.span])
            yield term.function.take(rows), design, pick(term.offset, rows)


def _labels(model: Model, evaluator: Evaluator) -> frozenset[tuple[str, float]]:
    checks = (node for node in postorder([model.objective]) if isinstance(node, Checked))
    vectors = (node for node in checks if node.role == TWO_CLASS_LABELS)
    return frozenset((str(node), float(label)) for node in vectors for label in np.unique(evaluator.constant(node)))
