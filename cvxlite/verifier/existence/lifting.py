"""Three systems of cones that a composite problem gives rise to: its domain, its recession cone, its conic form."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from ...form.form import Form
from ...solvers.affine import Affine, total
from ...solvers.arrays import Array, Indices, Mask, is_one
from ...solvers.composite import Composite, Term
from ...solvers.functions import Function, Piecewise, recession
from ...solvers.maps import LinearMap, Piece

NEAR_EDGE = 1e-6

_NEVER_FALLS: WeakKeyDictionary[Composite, bool] = WeakKeyDictionary()
"""Most rules ask, and the answer takes a pass over all rows."""


@dataclass(frozen=True, eq=False)
class System:
    """Constraints alone, some of them marked."""

    composite: Composite
    marked: tuple[bool, ...]
    sources: tuple[int, ...] = ()
    """For a domain, the term of the model that each constraint came from."""

    @staticmethod
    def unmarked(composite: Composite) -> "System":
        return System(composite, (False,) * len(composite.terms))


def is_polyhedral(problem: Composite) -> bool:
    """Whether a system of cones has no curved one."""
    return all(isinstance(term.function, Piecewise) for term in problem.terms)


def never_falls(problem: Composite) -> bool:
    """Whether zero is a dual point, so that no term falls at a linear rate along any ray."""
    if problem not in _NEVER_FALLS:
        functions = (term.function for term in problem.terms)
        _NEVER_FALLS[problem] = not problem.has_cost and all(map(recession.never_falls, functions))
    return _NEVER_FALLS[problem]


def size_of(problem: Composite) -> int:
    return problem.size + sum(term.map.nnz for term in problem.terms)


def domain_of(problem: Composite, strict: tuple[bool, ...] | None = None) -> System:
    """Where the objective is finite and the constraints hold. Marked rows lie in the interior of their cone."""
    terms, marked, sources = [], [], []
    for index, term in enumerate(problem.terms):
        for edge in recession.domain(term.function):
            if is_one(edge.sign) and not edge.end:
                terms.append(Term(edge.cone, term.map, term.offset))
            else:
                pieces = [Piece(piece.start, piece.block, piece.scale * edge.sign) for piece in term.map.pieces]
                linear = LinearMap(term.map.rows, problem.size, pieces)
                terms.append(Term(edge.cone, linear, edge.sign * (term.offset - edge.end)))
            marked.append(edge.is_open or bool(strict and strict[index]))
            sources.append(index)
    return System(Composite(problem.size, tuple(terms), np.zeros(problem.size)), tuple(marked), tuple(sources))


def feasible_set(form: Form) -> System:
    return domain_of(form.composite, tuple(origin.strict for origin in form.origins))


def domain_name(form: Form, term: int) -> str:
    return f"the domain of {form.origins[term].text}"


def closed_domains(form: Form) -> list[Term]:
    """The terms that keep the domain of an atom of weight zero. They take in the edge, which the model may not."""
    return [
        term
        for term, origin in zip(form.composite.terms, form.origins, strict=True)
        if form.evaluate is not None and origin.role in ("objective", "domain")
        if isinstance(term.function, Piecewise) and term.function.has_boundary
    ]


def _is_clear_of_edge(term: Term, x: Array) -> bool:
    (edge,) = recession.domain(term.function)
    return bool(np.all(edge.sign * term.argument(x) > NEAR_EDGE * term.argument_size(x)))


def is_on_open_edge(form: Form, x: Array) -> bool:
    """Whether the model as written has no value at this point of its form, as log(x) - log(x) has none at zero."""
    if form.evaluate is None or not (terms := closed_domains(form)):
        return False
    if form.user_size == form.composite.size and all(_is_clear_of_edge(term, x) for term in terms):
        return False
    value, violation = form.evaluate(form.point(x))
    return bool(np.isnan(value) or violation == np.inf)


def with_intercept(form: Form, moved: Array | Mask) -> Mask:
    """The user's variables that move with these of the form. A centred column takes the intercept along."""
    mask = moved != 0
    if form.centring:
        mask = form.centring.carried(mask)
    return mask[: form.user_size]


def labelled_rows(form: Form, domain: System) -> list[Indices]:
    """For each row of the feasible set, the number of the user's constraint that it belongs to, or -1."""
    by_term = [np.full(term.map.rows, -1) for term in form.composite.terms]
    for number, links in enumerate(form.constraints().values()):
        for link in (*links, *(link.tie for link in links if link.tie)):
            if link.rows.stop > link.rows.start:
                by_term[link.term][link.rows] = number
    return [by_term[source] for source in domain.sources]


class Lifting:
    """Collects new variables and constraints; each constraint takes the current `mark`."""

    def __init__(self, size: int) -> None:
        self.size, self.mark = size, False
        self.parts: list[tuple[Function, Affine, bool]] = []

    def variable(self, size: int) -> Affine:
        self.size += size
        return Affine.variable(self.size - size, size)

    def require(self, cone: Function, argument: Affine) -> None:
        self.parts.append((cone, argument, self.mark))

    def system(self, objective: Affine | None = None) -> System:
        terms = tuple(Term(cone, part.linear_map(self.size), part.offset) for cone, part, _ in self.parts)
        objective = objective or Affine(1)
        cost = np.array(objective.linear_map(self.size).rmatvec(np.ones(1)))
        composite = Composite(self.size, terms, cost, float(np.sum(objective.offset)))
        return System(composite, tuple(mark for _, _, mark in self.parts))


def argument_of(term: Term) -> Affine:
    return Affine(term.map.rows, term.map.pieces, term.offset)


def linear_function(cost: Array) -> Affine:
    return Affine.variable(0, len(cost)).sum(cost)


def recession_cone(problem: Composite) -> System:
    """The directions along which the objective never rises. If none moves a marked row, the minimum is attained."""
    lifting, level = Lifting(problem.size), never_falls(problem)
    slopes = [linear_function(problem.cost)]
    for term in problem.terms:
        lifting.mark, change = not recession.is_piecewise(term.function), Affine(term.map.rows, term.map.pieces)
        if level:
            recession.require_level(term.function, lifting, change)
        else:
            slopes.append(recession.recession_graph(term.function, lifting, change).sum())
    if not level:
        lifting.mark = True
        lifting.require(Piecewise.nonnegative(1), -total(slopes))
    return lifting.system()


def zero_set(problem: Composite) -> Composite | None:
    """The feasible points at which every term is zero, if no term can be less and each is piecewise."""
    functions = [term.function for term in problem.terms]
    if not never_falls(problem) or not all(g.is_constraint or isinstance(g, Piecewise) for g in functions):
        return None
    lifting = Lifting(problem.size)
    for term in problem.terms:
        recession.require_level(term.function, lifting, argument_of(term))
    return lifting.system().composite


def conic_form(problem: Composite) -> Composite | None:
    """The same problem as a linear objective over cones, if each of its functions can be so written."""
    if not all(term.function.has_graph for term in problem.terms):
        return None
    lifting = Lifting(problem.size)
    bounds = [term.function.graph(lifting, argument_of(term)).sum() for term in problem.terms]
    return lifting.system(total([linear_function(problem.cost) + problem.constant, *bounds])).composite
