"""A weighted sum of an atom's entries as functions. Entries of weight zero are left out, but keep their domain."""

from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from ..atoms import Atom, Entrywise
from ..atoms.base import Part, Reduction
from ..atoms.piecewise import Abs, Square
from ..expression import Expr, postorder
from ..expression.node import unless_constant
from ..solvers.affine import Affine
from ..solvers.arrays import Entries, Indices, has_nonzero, has_zero, pick, spread
from ..solvers.functions import Function, LogSumExp, Piecewise, Smooth
from .rules import Rules


@dataclass(eq=False)
class Weighted:
    """Σ weights × (the atom, negated if it is concave) + slope'(its argument), for non-negative weights."""

    parts: list[tuple[Function, Affine, Indices | None]] = field(default_factory=list)
    """Each with the entries of the atom that it covers, unless that is all."""
    linear: list[tuple[Affine, Entries]] = field(default_factory=list)

    def include(self, parts: list[Part], slope: Entries, rows: Indices | None) -> None:
        for function, argument in parts:
            if has_nonzero(slope):
                assert isinstance(function, Smooth | LogSumExp)
                function, slope = replace(function, slope=slope), 0.0
            self.parts.append((function, argument, rows))


def weighted(rules: Rules, atom: Atom, weights: Entries, slope: Entries = 0.0) -> Weighted:
    if isinstance(atom, Entrywise):
        u = rules.affine(atom.args[0]).repeated(atom.size)
        return weighted_entries(rules, atom, u, [rules.entries(arg) for arg in atom.args[1:]], weights, slope)
    result, kept = Weighted(), None
    if isinstance(atom, Reduction) and isinstance(weights, np.ndarray) and not weights.all():
        kept, (matrix,) = np.flatnonzero(weights), atom.args
        if has_nonzero(slope):
            slopes = spread(slope, matrix.size).reshape(matrix.shape)
            result.linear.append((rules.affine(matrix), (slopes * (weights == 0)[:, None]).ravel()))
            slope = slopes[kept].ravel()
        reduced = atom.rebuilt([matrix[kept] if atom.axis else matrix[:, kept]])
        assert isinstance(reduced, Atom)
        atom, weights = reduced, weights[kept]
    if (parts := atom.parts(rules, weights)) is None:
        result.linear.append((rules.affine(atom), atom.curvature(rules) * weights))
    else:
        result.include(parts, slope, kept)
    return result


def weighted_entries(
    rules: Rules, atom: Entrywise, u: Affine, constants: list[Entries], weights: Entries, slope: Entries
) -> Weighted:
    result, kept = Weighted(), None
    if isinstance(atom, Abs | Square) and all(isinstance(piece.scale, np.ndarray) for piece in u.pieces):
        # A zero in w of norm1(w .* x) is a weight of zero.
        is_live = reduce(np.logical_or, (piece.scale for piece in u.pieces), spread(u.offset, u.rows) != 0)
        weights = weights if is_live.all() else weights * is_live
    if has_zero(weights):
        is_dropped = spread(weights, u.rows) == 0
        kept, dropped = np.flatnonzero(~is_dropped), np.flatnonzero(is_dropped)
        if side := atom.domain(rules):
            edge = Piecewise(len(dropped), -np.inf, side * pick(slope, dropped))
            result.parts.append((edge, u.take(dropped) * float(side), dropped))
        else:
            result.linear.append((u, slope * is_dropped))
        if not len(kept):
            return result
        u, weights, slope = u.take(kept), pick(weights, kept), pick(slope, kept)
        constants = [pick(constant, kept) for constant in constants]
    if isinstance(weights, np.ndarray) and np.all(weights == weights[0]):
        weights = float(weights[0])
    result.include(atom.functions(rules, u, weights, *constants), slope, kept)
    return result


def domains(rules: Rules, root: Expr, slope: Entries = 0.0) -> Weighted:
    """What is left of a term whose weights are all zero."""
    result = Weighted()
    for node in postorder([root], children=unless_constant):
        if isinstance(node, Entrywise) and not node.is_constant and (side := node.domain(rules)):
            rules.demand(node.args[0], -side, f" inside {rules.template.text(node)}")
            edge = Piecewise(node.size, -np.inf, side * slope if node is root else 0.0)
            result.parts.append((edge, rules.affine(node.args[0]) * float(side), None))
            slope = 0.0 if node is root else slope
        elif not (node.is_constant or isinstance(node, Entrywise) or type(node).violation is Expr.violation):
            assert isinstance(node, Atom)
            rules.demand(node, node.curvature(rules), " for a convex domain")
            rules.affine(node)
    if has_nonzero(slope):
        result.linear.append((rules.affine(root.args[0]), slope))
    return result
