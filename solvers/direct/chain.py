"""minimise Σ w_i (x_i - y_i)² / 2 + Σ a polyhedral function of each x_{i+1} - x_i, exactly and in linear time.

That covers total variation and isotonic regression. One more penalty that is alike for all variables, such as the
1-norm of the fused lasso, is applied afterwards by its proximal map (Friedman, Hastie, Höfling, Tibshirani, 2007).
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Entries, is_one, spread
from ..composite import Composite, Outcome, Solution, Term
from ..functions import Piecewise
from ..maps import Piece


@dataclass(frozen=True, eq=False)
class Chain:
    problem: Composite
    squares: list[Term]
    differences: Term
    scale: Entries
    """Row i of `differences` is scale_i (x_{i+1} - x_i)."""
    shrinkage: Term | None


def find_chain(problem: Composite) -> Chain | None:
    squares: list[Term] = []
    shrinkages: list[Term] = []
    links = []
    for term in problem.terms:
        function = term.function
        if not isinstance(function, Piecewise):
            return None
        if _is_diagonal(term, problem.size) and (function.is_square or function.is_polyhedral):
            (squares if function.is_square else shrinkages).append(term)
        elif function.is_polyhedral and (scale := _difference_scale(term, problem.size)) is not None:
            links.append((term, scale))
        else:
            return None
    if not squares or len(links) != 1 or len(shrinkages) > 1:
        return None
    if shrinkages:
        numbers = [*(n for term in squares + shrinkages for n in _numbers(term)), shrinkages[0].offset]
        if any(isinstance(n, np.ndarray) and n.min() != n.max() for n in numbers):
            return None
    return Chain(problem, squares, *links[0], shrinkages[0] if shrinkages else None)


def _is_diagonal(term: Term, size: int) -> bool:
    stencil = term.map.stencil
    return stencil is not None and stencil.rows == size and bool(np.all(_coefficient(term.map.pieces[0])))


def _coefficient(piece: Piece) -> Entries:
    tap: float = piece.block.taps[-1]  # type: ignore[attr-defined]
    return piece.scale if tap == 1 else piece.scale * tap


def _numbers(term: Term) -> tuple[Entries | None, ...]:
    assert isinstance(term.function, Piecewise)
    return term.function.lower, term.function.upper, term.function.curvature, term.map.pieces[0].scale


def _difference_scale(term: Term, size: int) -> Entries | None:
    linear_map, rows = term.map, term.map.rows
    if rows != size - 1 or not rows or np.any(term.offset):
        return None
    if stencil := linear_map.stencil:
        scale = _coefficient(linear_map.pieces[0])
        return scale if len(stencil.taps) == 2 and sum(stencil.taps) == 0 and np.all(scale) else None
    if linear_map.nnz > 2 * rows and size > 300:
        return None
    matrix = linear_map.sparse
    scale = matrix.diagonal(1)
    return scale if matrix.nnz == 2 * rows and scale.all() and np.array_equal(matrix.diagonal(), -scale) else None


def solve_chain(chain: Chain) -> Solution:
    from .chain_kernels import denoise

    problem, link, size = chain.problem, chain.differences.function, chain.problem.size
    assert isinstance(link, Piecewise)
    cost = problem.cost if problem.has_cost else None
    weights, targets = _combined(chain, cost)
    ends = link.lower * chain.scale, link.upper * chain.scale
    lower, upper = np.minimum(*ends), np.maximum(*ends)
    x, flows = denoise(np.ascontiguousarray(spread(targets, size)), *map(_vector, (weights, lower, upper)))
    duals = {chain.differences: flows[1:-1] if is_one(chain.scale) else flows[1:-1] / chain.scale}
    # The first square's dual balances the rest exactly, so that rounding shows in the gap, where it is squared.
    owed = flows[1:] - flows[:-1]
    if term := chain.shrinkage:
        scale, weight = float(np.ravel(_coefficient(term.map.pieces[0]))[0]), float(np.ravel(weights)[0])
        assert isinstance(term.function, Piecewise)
        before = term.argument(x)
        duals[term] = np.clip(before * (weight / scale**2), term.function.lower, term.function.upper)
        at_kink = (duals[term] > term.function.lower) & (duals[term] < term.function.upper)
        x = np.where(at_kink, 0.0 - term.offset / scale, x - duals[term] * (scale / weight))
        owed -= scale * duals[term]
    first, *others = chain.squares
    for term in others:
        assert isinstance(term.function, Piecewise)
        duals[term] = term.function.slopes(term.argument(x))
        owed -= term.map.rmatvec(duals[term])
    if cost is not None:
        owed -= cost
    coefficient = _coefficient(first.map.pieces[0])
    duals[first] = owed if is_one(coefficient) else np.divide(owed, coefficient, out=owed)
    return Solution(Outcome.CONVERGED, x, tuple(duals[term] for term in problem.terms), 1, details={"exact": True})


def _combined(chain: Chain, cost: Array | None) -> tuple[Entries, Entries]:
    """w and y."""
    parts: list[tuple[Entries, Entries]] = []
    for term in chain.squares:
        assert isinstance(term.function, Piecewise) and term.function.curvature is not None
        coefficient = _coefficient(term.map.pieces[0])
        target = term.offset if is_one(-coefficient) else term.offset / -coefficient
        parts.append((term.function.curvature * coefficient**2, target))
    if len(parts) == 1 and cost is None:
        return parts[0]
    weights = sum(weight for weight, _ in parts)
    return weights, (sum(weight * target for weight, target in parts) - chain.problem.cost) / weights


def _vector(entries: Entries) -> Array:
    return np.array(entries, dtype=float, ndmin=1)
