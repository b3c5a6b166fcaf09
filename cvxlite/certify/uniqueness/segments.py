"""Feasible segments on which the objective is linear."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ...form.form import Form
from ...solvers.arrays import EPS, Array, pick
from ...solvers.composite import Composite, Term
from ...solvers.functions import Cone, Function, GroupNorm, NuclearNorm, Piecewise
from ...solvers.functions.faces import Face, Pair, has_faces, inner_face, is_linear_between
from ...solvers.functions.hulls import Spectral
from ...solvers.gauge import Gauge
from ...solvers.products import still_rows
from ...solvers.rank import generic_weights, height, kernel
from ...solvers.strictness import strict_stack
from ...solvers.symmetric import packed_size
from ...solvers.typical import variable_sizes
from .directions import Faces, ways_out
from .edges import edge_direction
from .structure import bulk, work_limit

Segment = tuple[Array, Array]

DOUBT = 1e-7
"""A constraint with less relative slack counts as tight."""
HALVINGS = 24
TRIED_COLUMNS = 4
MOST_SEARCHED_ENTRIES = 50_000
"""Beyond this, a vertex with no simple edge is not searched further."""


def linear_segment(form: Form, x: Array) -> Segment | None:
    return next(filter(None, (segment_from(form, x, d) for d in _directions(form, x))), None)


def _directions(form: Form, x: Array) -> Iterator[Array]:
    """Directions that move no strictly convex row, the cheapest to find first."""
    problem = form.composite
    stack = strict_stack(problem)
    bound = sum((part.abs_rmatvec(np.ones(part.rows)) for part, _ in stack), np.zeros(problem.size))
    for column in np.flatnonzero(bound[: form.user_size] == 0)[:TRIED_COLUMNS]:
        for sign in (1.0, -1.0):
            d = np.zeros(problem.size)
            d[column] = sign
            yield d
    x_size = np.abs(x) + variable_sizes(problem, x)
    pairs = {}
    for term in problem.terms:
        if has_faces(term.function):
            u, u_size = term.argument(x), term.map.abs_matvec(x_size) + np.abs(term.offset) + 1e-150
            pairs[term] = Pair(u, np.zeros(len(u)), u_size, 1 / u_size)
    if all(isinstance(term.function, Piecewise) and term.function.is_polyhedral for term in pairs):
        on_edge = [
            (term.map, np.flatnonzero(np.abs(pair.u) <= DOUBT * pair.u_size))
            for term, pair in pairs.items()
            if term.function.has_boundary
        ]
        if (edge := edge_direction(stack, on_edge, problem.size, work_limit(problem) / 4)) is not None:
            yield from (edge, -edge)
        if height(on_edge) and bulk(problem) > MOST_SEARCHED_ENTRIES:
            return
    gauge = Gauge(x, x_size, pairs, 0.0, DOUBT)
    has_zones = any(isinstance(term.function, Piecewise) and not term.function.is_polyhedral for term in pairs)
    for read in (_feasible_face, _linear_face) if has_zones else (_feasible_face,):
        faces = Faces(problem, gauge, read, share=0.25)
        if faces.sample is not None and faces.sample.basis[: form.user_size].any():
            tight = {
                term: np.flatnonzero((side != 0) & (slack <= DOUBT * pairs[term].u_size))
                for term, (side, slack) in faces.half_lines.items()
            }
            yield from ways_out(faces, tight, form.user_size, 1e-12)


def _feasible_face(function: Function, pair: Pair, doubt: float) -> Face:
    """Piecewise terms need only stay in their domain: a line crosses finitely many of their breakpoints."""
    if isinstance(function, GroupNorm):  # A norm is linear along every ray from zero.
        return replace(inner_face(function, pair, doubt), pinned=np.zeros(function.size, dtype=bool))
    if not isinstance(function, Piecewise):
        return inner_face(function, pair, doubt)
    side = np.full(function.size, function.has_boundary * (1.0 if function.has_upper else -1.0))
    return Face(np.zeros(function.size, dtype=bool), side, side * pair.u)


def _linear_face(function: Function, pair: Pair, doubt: float) -> Face:
    """Also pin the rows that are in a quadratic zone."""
    if isinstance(function, Piecewise) and function.curvature is not None:
        return inner_face(
            function, replace(pair, z=function.slopes(pair.u), z_size=function.curvature * pair.u_size), doubt
        )
    return _feasible_face(function, pair, doubt)


def segment_from(form: Form, x: Array, d: Array) -> Segment | None:
    """A stretch of the ray x + t d, where d moves no strictly convex row."""
    d = d * ((np.abs(x[d != 0]).max(initial=0.0) or 1.0) / (np.abs(d).max() or 1.0))
    problem, size = form.composite, np.abs(d)
    limit, breaks, zones, curved = np.inf, [np.zeros(1)], [], []
    for term in problem.terms:
        function = term.function
        if not has_faces(function):
            continue
        move = term.map.matvec(d)
        moving = np.abs(move) > 1e-12 * (term.map.abs_matvec(size) if np.count_nonzero(d) > 1 else 0)
        if not moving.any():
            continue
        u = term.argument(x)
        if not isinstance(function, Piecewise):
            curved.append((term, u, move))
            continue
        u, move = u[moving], move[moving]
        if function.has_boundary:
            leaves = move < 0 if function.has_upper else move > 0
            limit = min(limit, float(np.min(-u[leaves] / move[leaves], initial=np.inf)))
        elif function.curvature is None:
            breaks.append(-u / move)
        else:
            ends = [(pick(end / function.curvature, moving) - u) / move for end in (function.lower, function.upper)]
            zones.append(np.array([np.minimum(*ends), np.maximum(*ends)]))
    stretch = _widest_stretch(np.concatenate(breaks), zones, limit)
    if stretch is None:
        return None
    start, stop = stretch
    # Only a cone may shorten the stretch: a norm's curvature must not hide in a short one.
    stops = (stop / 16.0**cuts for cuts in range(5))
    stop = next((end for end in stops if all(_is_inside(term, x, u + end * move) for term, u, move in curved)), 0.0)
    if stop <= start or not all(_is_linear(*part, start, stop) for part in curved):
        return None
    return _checked(form, x + start * d, (stop - start) * d)


def _widest_stretch(breaks: Array, zones: list[Array], limit: float) -> tuple[float, float] | None:
    """An interval of [0, limit] that holds no breakpoint and meets no quadratic zone."""
    enter, leave = np.hstack([np.zeros((2, 0)), *zones])
    first, nearest = 1e-8 if zones else 0.0, float(enter.compress(leave > 1e-9).min(initial=np.inf))
    if nearest > 1e-6:
        limit = min(limit, nearest)
    else:
        first = float(leave.max())
    last = min(limit, 2 * first + 1)
    if not first + DOUBT < last:
        return None
    points = np.sort(np.append(breaks[(breaks > first) & (breaks < last)], (first, last)))
    widest = int((points[1:] - points[:-1]).argmax())
    start, stop = points[widest : widest + 2]
    return (float(start + (stop - start) / 8) if start else 0.0), float(stop - (stop - start) / 8)


def _is_inside(term: Term, x: Array, u: Array) -> bool:
    if not isinstance(term.function, Cone):
        return True
    scale = term.argument_size(x)
    excess = term.function.excess(u, scale)
    return excess <= 1e-15 or (excess < DOUBT and excess <= term.function.excess(term.argument(x), scale))


def _is_linear(term: Term, u: Array, move: Array, start: float, stop: float) -> bool:
    first, last = u + start * move, u + stop * move
    noise = 4 * EPS * (np.abs(first) + np.abs(last))
    return not isinstance(term.function, GroupNorm | NuclearNorm) or is_linear_between(
        term.function, first, last, noise
    )


def _checked(form: Form, start: Array, change: Array) -> Segment | None:
    """Auxiliary variables of the objective may leave their best values, so the model as written has the last word."""
    problem, user = form.composite, slice(form.user_size)
    lifted = [term.function for term in problem.terms if any(p.span.stop > form.user_size for p in term.map.pieces)]
    is_lifted = problem.cost[form.user_size :].any() or not all(function.is_constraint for function in lifted)
    if is_lifted and not all(isinstance(function, Piecewise) and function.is_polyhedral for function in lifted):
        return None
    for _ in range(HALVINGS):
        if not np.any(np.abs(change[user]) > 1e-7 * np.abs(start[user])):
            break
        if not is_lifted or _is_linear_as_written(form, start, change):
            return start, start + change
        change = change / 2
    return None


def _is_linear_as_written(form: Form, start: Array, change: Array) -> bool:
    assert form.evaluate is not None
    first, middle, last = (form.evaluate(form.point(start + share * change))[0] for share in (0, 0.5, 1))
    return abs((first + last) / 2 - middle) <= 1e-15 * (abs(first) + abs(last))


def nuclear_segment(problem: Composite, x: Array, term: Term) -> Callable[[], Segment] | None:
    """How to compute a segment, if the norm's face at a generic feasible point is too large for the other rows."""
    function, stack = term.function, strict_stack(problem)
    assert isinstance(function, NuclearNorm)
    found = kernel(stack, problem.size, 1, work_limit(problem))
    if found is None or found.is_zero:
        return None
    d = found.generic()
    u, move = term.argument(x), term.map.matvec(d)
    if still_rows(term.map, d).all():
        return lambda: (x, x + d)
    base = x + d * ((np.abs(u).max() or 1.0) / np.abs(move).max())
    values = np.linalg.svdvals(term.argument(base).reshape(function.shape))
    rank = np.count_nonzero(values > DOUBT * values[0])
    equations = sum(
        np.count_nonzero(part.abs_matvec(np.ones(part.cols))) if rows is None else height([(part, rows)])
        for part, rows in stack
    )
    if equations + function.size - packed_size(int(rank)) >= problem.size:
        return None
    return lambda: _on_nuclear_face(problem, base, term, int(rank))


def _on_nuclear_face(problem: Composite, base: Array, term: Term, rank: int) -> Segment:
    from scipy.sparse.linalg import LinearOperator, lsqr

    assert isinstance(term.function, NuclearNorm)
    left, values, right = np.linalg.svd(term.argument(base).reshape(term.function.shape), full_matrices=False)
    hull = Spectral(np.arange(term.map.rows), np.ones(term.map.rows), left[:, :rank], right[:rank].T, symmetric=False)
    parts = [term.map, *(part if rows is None else part.take(rows) for part, rows in strict_stack(problem))]
    sizes = [part.abs_matvec(np.ones(part.cols)) for part in parts]
    sizes = [np.full(term.map.rows, sizes[0].max()), *(np.where(size > 0, size, 1.0) for size in sizes[1:])]
    cuts = np.cumsum([part.rows for part in parts])

    def projected(rows: list[Array]) -> list[Array]:
        scaled = [row / size for row, size in zip(rows, sizes, strict=True)]
        return [hull.off_face(scaled[0][:, None])[:, 0], *scaled[1:]]

    equations = LinearOperator(
        (cuts[-1], problem.size),
        lambda d: np.concatenate(projected([part.matvec(d) for part in parts])),
        lambda r: sum(part.rmatvec(row) for part, row in zip(parts, projected(np.split(r, cuts[:-1])), strict=True)),
        dtype=float,
    )
    d = generic_weights(problem.size, 1)[:, 0]
    for _ in range(2):
        d = d - lsqr(equations, equations @ d, atol=0, btol=1e-10, conlim=0, iter_lim=5000)[0]
    reach = np.linalg.norm(term.map.matvec(d).reshape(term.function.shape), 2)
    return base, base + d * (values[rank - 1] / (2 * reach))
