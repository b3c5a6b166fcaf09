"""Chooses how each Newton matrix is factored, and changes the choice when refinement fails."""

from .embedding import Iterate, Stepper
from .kkt import Kkt, Method, Newton, Scalings

USUAL = Method(1e-9, 1e-13, 1e-15)
CAUTIOUS = Method(1e-7, 1e-9, 1e-14)
BOLD = Method(1e-12, 1e-16, 0.0)
PIVOTED = Method(1e-20, 1e-20, 0.0, dense=True)

LEAST_SIZE = 1e-3
FAILURE = 30.0
"""A solve has failed if its error is this many times its tolerance."""
FRUITLESS_SEARCHES = 3
SMALL = 600
"""Without a Schur complement, pivoting seldom helps, so it is tried only up to this order."""


class Factoriser:
    def __init__(self, kkt: Kkt, deadline: float) -> None:
        self.kkt, self.deadline, self.searches = kkt, deadline, FRUITLESS_SEARCHES
        self.methods = [USUAL, CAUTIOUS, BOLD]
        """The one in use, and then those to try."""
        if kkt.can_be_dense and kkt.complements:
            self.methods.insert(1, PIVOTED)
        self.recentrings = _recentrings(kkt)
        self.precise = False
        """Whether condensed cones spend time on keeping digits."""

    def stepper(self, point: Iterate) -> Stepper:
        scalings = self.kkt.scalings(point.s, point.z)
        best = Stepper(self.newton(point, scalings), point)
        self.precise |= best.per_tau.refinements > 0
        if best.per_tau.error <= FAILURE or not self.searches:
            return best
        for method in self.methods[1:]:
            other = Stepper(self.newton(point, scalings, method), point)
            if other.per_tau.error < best.per_tau.error / 2:
                best = other
                self.methods = [method, *(each for each in self.methods if each is not method)]
            if best.per_tau.error <= FAILURE:
                return best
        self.searches -= 1
        if self.searches == 1 and len(self.kkt.signs) <= SMALL and not self.kkt.complements:
            self.methods.append(PIVOTED)
        return best

    def newton(self, point: Iterate, scalings: Scalings, method: Method | None = None) -> Newton:
        balance = max(LEAST_SIZE, point.largest_z) / max(LEAST_SIZE, point.largest_x)
        return self.kkt.factor(scalings, method or self.methods[0], balance, self.precise, self.deadline)


def _recentrings(kkt: Kkt) -> int:
    """How many of Gondzio's correctors pay: more where a factorisation costs many solves."""
    if 2 * kkt.problem.inequalities < kkt.problem.degree or kkt.complements:
        return 0
    ratio = kkt.analysis.flops / (kkt.analysis.entries + 10 * len(kkt.signs) + 10_000)
    return 1 + (ratio > 10) + (ratio > 100)
