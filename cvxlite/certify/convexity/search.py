"""Looks for two feasible points that break convexity: first where the failed proofs point, then at random."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, combinations, islice

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsmr

from ...atoms import Atom
from ...atoms.base import CONVEX
from ...expression import Expr, postorder
from ...expression.node import unless_constant
from ...expression.values import stored_entries
from ...form.binding import Binding
from ...form.form import Point
from ...form.rules import NotByRules
from ...proofs.midpoint import Breach, breach
from ...proofs.notes import Notes
from ...proofs.quadratics import TooLarge, coefficients, downward_direction, flattened
from ...proofs.sums import Layout
from ...solvers.arrays import Array, dense
from .region import Region

WORK = 3e8
"""Entries touched in one round of the search, where a node counts as `NODE_COST` of them."""
NODE_COST = 5000
FEWEST_EVALUATIONS, MOST_EVALUATIONS = 300, 4000
CHECK_COST = 10
FEASIBLE, VISIBLE = 1e-8, 1e-7
SCALES = (1.0, 10.0, 0.1, 3.0, 100.0, 1e-2, 1e3, 1e-4, 1e5, 1e-7, 1e8)
STEPS = (1.0, 0.25, 4.0, 0.03, 30.0, 3e-3, 1e3, 2e-4, 2e-5, 2e-6, 2e-7, 1e-8, 1e5, 1e-10)
PROJECTIONS = 6
MOST_SUSPECTS = 12
LARGEST_HESSIAN = 16

Counterexample = tuple[Point, Point, Breach]
Pair = tuple[Array, Array]


def find_counterexample(binding: Binding, notes: Notes) -> Counterexample | None:
    with np.errstate(all="ignore"):
        return _Search(binding, notes).run()


class _Search:
    def __init__(self, binding: Binding, notes: Notes) -> None:
        self.binding, self.notes, self.region = binding, notes, Region(binding)
        self.sense = -1.0 if binding.template.model.goal == "maximize" else 1.0
        self.generator = np.random.default_rng(0)
        self.spent = 0
        self.faint: Counterexample | None = None
        """One that holds, but that `evaluate` shows only faintly in the model's units."""
        entries = sum(stored_entries(binding.evaluator.data(leaf).stored).size for leaf in binding.template.leaves)
        cost = entries + sum(NODE_COST + node.size * (not node.is_constant) for node in binding.template.nodes)
        # Large data earns its fewest evaluations, but a short text that expands to a huge tree does not.
        fewest = min(FEWEST_EVALUATIONS, WORK / (NODE_COST * len(binding.template.nodes)))
        self.allowance = int(np.clip(WORK / cost, fewest, MOST_EVALUATIONS))

    def run(self) -> Counterexample | None:
        for anchors in (self._plain_anchors, self._solved_anchors):
            if not (points := anchors()):
                continue
            for pairs in (self._led, self._across_gaps, self._by_hessians, self._at_random):
                stop = self.spent + self.allowance * (2 if pairs == self._led else 1) // 2
                for pair in pairs(points, stop):
                    if found := self._checked(*pair):
                        return found
                    if self.spent > stop:
                        break
            if self.faint:
                break
        return self.faint

    def _value(self, x: Array) -> tuple[float, float]:
        self.spent += 1
        value, violation = self.binding.evaluate(self.region.point(x))
        return self.sense * value, violation if np.isfinite(value) else np.inf

    def _is_feasible(self, x: Array) -> bool:
        return self._value(x)[1] <= FEASIBLE * max(1.0, np.abs(x).max() * 1e-4)

    def _checked(self, p: Array, q: Array) -> Counterexample | None:
        loose = FEASIBLE * max(1.0, np.abs(p).max() * 1e-4, np.abs(q).max() * 1e-4)
        if (at_p := self._value(p))[1] > loose or (at_q := self._value(q))[1] > loose:
            return None
        middle, violation = self._value((p + q) / 2)
        worst = max(at_p[1], at_q[1])
        excess = middle - (at_p[0] + at_q[0]) / 2
        if violation <= 10 * worst and not excess > 1e-15 * abs(middle):
            return None
        self.spent += CHECK_COST
        first, second = self.region.point(p), self.region.point(q)
        if (broken := breach(self.binding, first, second)) is None:
            return None
        if worst <= FEASIBLE and (violation > VISIBLE or excess > 0):
            return first, second, broken
        self.faint = self.faint or (first, second, broken)
        return None

    def _normal(self) -> Array:
        return self.generator.normal(size=self.region.size)

    def _plain_anchors(self) -> list[Array]:
        """Points within the bounds and the linear equalities, the feasible ones first."""
        size = self.region.size
        guesses = [np.zeros(size), np.ones(size), *(scale * self._normal() for scale in SCALES for _ in range(2))]
        points = [self.region.boxed(guess) for guess in guesses]
        feasible = [x for x in points if self._is_feasible(x)]
        return feasible or (points if self.region.curved else [])

    def _solved_anchors(self) -> list[Array]:
        """The centre of several projections on the convex constraints, and points between it and them."""
        try:
            if (first := self.region.nearest(np.zeros(self.region.size))) is None:
                return []
        except NotByRules:
            return []
        reach = np.abs(first).max() or 1.0
        targets = [first + reach * scale * self._normal() for scale in (1.0, 10.0, 1e3)[: PROJECTIONS // 2]]
        targets += [2 * first - target for target in targets]
        corners = [first, *(x for target in targets if (x := self.region.nearest(target)) is not None)]
        centre = np.mean(sorted(corners, key=lambda x: np.abs(x - first).max())[:5], axis=0)
        return [
            self.region.onto(centre + share * (x - centre)) for x, share in [(centre, 0), *((x, 0.9) for x in corners)]
        ]

    def _along(self, x: Array, direction: Array, unit: float | None = None) -> Iterator[Pair]:
        """Pairs with x as their midpoint, at many distances."""
        direction = self.region.onto(direction, is_direction=True)
        if 0 < (length := np.abs(direction).max()) < np.inf:
            direction = direction * (unit or (np.abs(x).max() or 1.0) / length)
            for step in STEPS:
                yield x - step * direction, x + step * direction

    def _led(self, anchors: list[Array], stop: int) -> Iterator[Pair]:
        """Along negative eigenvectors, where a second derivative is negative, and across kinks."""
        directions = []
        for polynomial in self.notes.indefinite[:MOST_SUSPECTS]:
            with suppress(TooLarge):
                directions.append(downward_direction(polynomial, self.region.size, self.region.equations))
        suspects = [*dict.fromkeys((id(u), v) for u, v in self.notes.suspects)]
        nodes = {id(u): u for u, _ in self.notes.suspects}
        kinks = list(islice(self._kinks(), MOST_SUSPECTS))
        places = [(nodes[key], value) for key, value in suspects] + [(u, 0.0) for u in kinks]
        for x in anchors[:4]:
            for direction in directions:
                yield from () if direction is None else self._along(x, direction)
            for u, value in places[:MOST_SUSPECTS]:
                with suppress(TooLarge):
                    yield from self._through(x, u, value)
            if x is anchors[0] and len(kinks) > 1:
                with suppress(TooLarge):
                    anchors.append(centre := self._centre(x, flattened(kinks), 0.0))
                    yield from self._along(centre, self._normal(), 1.0)

    def _kinks(self) -> Iterator[Expr]:
        """Affine arguments at whose zero an atom may have a kink or a pole, those of doubtful terms first."""
        binder, template = self.region.binder, self.binding.template
        terms = Layout(()).split(binder, template.objective, self.sense)
        doubtful = [
            node for node, weights in terms.items() if np.any(weights < 0) or CONVEX not in binder.curvatures(node)
        ]
        sides = [side for link in self.region.curved for side in (link.larger, link.smaller)]
        for node in postorder([*doubtful, *sides], children=unless_constant):
            if (
                isinstance(node, Atom)
                and not node.is_constant
                and node.args[0].is_affine
                and not node.args[0].is_constant
            ):
                yield node.args[0]

    def _through(self, x: Array, u: Expr, value: float) -> Iterator[Pair]:
        """Move all entries of u to the value, or one of them, and step to both sides."""
        if u.size > 1:
            yield from self._along(self._centre(x, u, value), self._normal())
        matrix, offset = coefficients(self.region.binder, u)
        misses = value - (matrix @ x + offset)
        rows = [int(np.argmin(np.abs(misses))), *self.generator.choice(u.size, min(u.size - 1, 2), replace=False)]
        for row in rows:
            normal = dense(sp.csr_array(matrix[[row]]))[0]
            direction = self.region.onto(normal, is_direction=True)
            if (rate := normal @ direction) > 1e-12 * (normal @ normal):
                yield from self._along(x + direction * (misses[row] / rate), direction, (abs(value) or 1.0) / rate)

    def _centre(self, x: Array, u: Expr, value: float) -> Array:
        """A point at which the entries of u are as near to the value as they can be."""
        matrix, offset = coefficients(self.region.binder, u)
        return self.region.onto(x + lsmr(matrix, value - (matrix @ x + offset), atol=1e-14, btol=1e-14, maxiter=50)[0])

    def _across_gaps(self, anchors: list[Array], stop: int) -> Iterator[Pair]:
        """Pairs of points on the edge of the feasible set, between which a dent shows."""
        if not self.region.curved:
            return
        edge: list[Array] = []
        for x in self._scattered(anchors):
            if self.spent > stop:
                return
            if not self._is_feasible(x) or not edge:
                restored, spent = self.region.restored(x)
                self.spent += spent // 4
                if restored is None or not self._is_feasible(x := restored):
                    continue
            yield x, -x
            yield from ((other, x) for other in edge[-4:] + edge[:-4][:3])
            edge.append(x)
            if len(anchors) < 2 * len(SCALES):
                anchors.insert(0, x)

    def _scattered(self, anchors: list[Array]) -> Iterator[Array]:
        """Without end: points between the anchors, round them, and at every scale."""
        while True:
            for scale in SCALES:
                one, other = (anchors[k] for k in self.generator.integers(len(anchors), size=2))
                yield self.region.boxed(scale * self._normal())
                yield one + self.generator.uniform() * (other - one)
                yield self.region.onto(one + self._normal() * (np.abs(one - other).max() or scale) / 3)
                yield self.region.onto(anchors[-1] + scale * self._normal())

    def _by_hessians(self, anchors: list[Array], stop: int) -> Iterator[Pair]:
        """Along the lowest eigenvector of a Hessian by differences, within a few directions if there are many."""
        count = min(self.region.size, LARGEST_HESSIAN)
        for x in chain(anchors[:2], self._scattered(anchors)):
            if self.spent > stop:
                return
            if not self._is_feasible(x):
                continue
            axes = self.generator.permutation(self.region.size)[:count]
            steps = 1e-3 * np.maximum(np.abs(x[axes]), 0.1 * np.abs(x).max() or 1.0)
            basis = np.zeros((count, self.region.size))
            basis[np.arange(count), axes] = steps
            basis = np.array([self.region.onto(row, is_direction=True) for row in basis])
            centre = self._value(x)[0]

            def bend(d: Array, x: Array = x, centre: float = centre) -> float:
                return self._value(x + d)[0] + self._value(x - d)[0] - 2 * centre

            hessian = np.diag([bend(row) for row in basis])
            for i, j in combinations(range(count), 2):
                hessian[j, i] = (bend(basis[i] + basis[j]) - hessian[i, i] - hessian[j, j]) / 2
            if np.isfinite(hessian).all():
                values, vectors = np.linalg.eigh(hessian)
                yield from self._along(x, vectors[:, 0] @ basis) if values[0] < -1e-14 * abs(centre) else ()

    def _at_random(self, anchors: list[Array], stop: int) -> Iterator[Pair]:
        yield from islice(combinations(anchors, 2), self.allowance // 20)
        previous = anchors[0]
        for x in self._scattered(anchors):
            if self.spent > stop:
                return
            if self._is_feasible(x):
                yield previous, x
                sparse = self._normal() * (np.arange(len(x)) == self.generator.integers(len(x)))
                for direction in (x - previous, sparse, x):
                    yield from islice(self._along(x, direction), int(self.generator.integers(4)), 8, 4)
                previous = x
