"""A feasible point, or a small set of constraints that cannot hold together."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from ...certificate import Verdict
from ...form.form import Form
from ...solvers.arrays import Array, Indices, scale_rows
from ...solvers.composite import Dual, Outcome, Solution, Term
from ...solvers.control import Control
from ...solvers.curvature import is_equality
from ...solvers.functions import Cone, recession
from ...solvers.functions.cone_geometry import centre
from ...verifier.existence.lifting import System, argument_of, domain_name, is_polyhedral, labelled_rows
from ...verifier.existence.linear import without_noise
from ...verifier.existence.points import (
    EXACT,
    MOST_DELICATE,
    SHARP,
    TOLERANCE,
    exceeds_noise,
    is_feasible,
    problem_units,
    proves_infeasible,
    split,
)
from .conic import Probe, homogenised, points_of, refutation
from .duals import cancelling_move
from .findings import Existence, listed
from .polyhedral import LEAST_BATCH, Balanced, irreducible_conflict, polyhedral_point

NOISE_SHARES = (1e-12, 1e-9, 1e-6)
MOST_SUSPECTS = 8
HEAVY_SHARES = (1 / 16, 1 / 4, 1 / 2)


def given_point(domain: System, solution: Solution, accurate: bool) -> Array | None:
    """The solver's point if it is feasible, perhaps once its noise is set to zero."""
    if solution.outcome in (Outcome.INFEASIBLE, Outcome.RAY) or not np.isfinite(solution.x).all():
        return None
    # A stall is what a nearly feasible model looks like, so its point gets no benefit of the doubt.
    tol = TOLERANCE if accurate or not is_polyhedral(domain.composite) else EXACT
    if is_feasible(domain, solution.x, tol):
        return solution.x
    return next((x for x in cleaned(domain, solution.x) if is_feasible(domain, x, tol)), None)


def cleaned(domain: System, x: Array) -> Iterator[Array]:
    """x with ever more of its small entries set to zero."""
    units = problem_units(domain.composite)[1]
    return (without_noise(x / units, share) * units for share in NOISE_SHARES)


def search_point(domain: System, control: Control) -> tuple[Array | None, Probe | None]:
    """A feasible point if one is found, and the conic search if it took one."""
    x = polyhedral_point(domain, Balanced.of(domain.composite, with_offsets=True), control)
    if x is not None and is_feasible(domain, x):
        return x, None
    if is_polyhedral(domain.composite) or not (probe := Probe.of(homogenised(domain.composite), control)):
        return None, None
    return next((x for x in points_of(probe) if is_feasible(domain, x)), None), probe


def settle_feasibility(form: Form, domain: System, solution: Solution, control: Control) -> Array | Existence | None:
    """A feasible point, the finding that there is none, or None."""
    if control.expired and solution.outcome is not Outcome.INFEASIBLE:
        return None
    rows = Balanced.of(domain.composite, with_offsets=True)
    claimed = _claimed_multipliers(form, domain, solution) if solution.outcome is Outcome.INFEASIBLE else None
    if claimed is not None and (refuted := by_conflict(form, domain, rows, claimed, control)):
        return refuted
    x, probe = search_point(domain, control)
    if x is not None:
        return x
    if refuted := by_conflict(form, domain, rows, probe.z[:-1] if probe else None, control):
        return refuted
    chain = refutation(domain, probe, control)
    return None if chain is None else _infeasible(form, domain, chain)


def by_conflict(
    form: Form, domain: System, rows: Balanced, hint: Dual | None, control: Control, near: Array | None = None
) -> Existence | None:
    """`near` is a point that is feasible to the tolerance, if one is known."""
    z = _conflict(domain, rows, hint, control)
    if z and near is not None and not exceeds_noise(domain.composite, near, z):
        return None
    return _infeasible(form, domain, [_thinned(form, domain, z, control)]) if z else None


def _thinned(form: Form, domain: System, z: Dual, control: Control) -> Dual:
    """Leave out each constraint of a small conflict with curved cones in turn, and keep it out if the rest conflict."""
    problem = domain.composite
    if not any(isinstance(term.function, Cone) and part.any() for term, part in zip(problem.terms, z, strict=True)):
        return z
    labels = np.concatenate(labelled_rows(form, domain))
    suspects = np.unique(labels[(np.concatenate(z) != 0) & (labels >= 0)])
    for suspect in suspects if 1 < len(suspects) <= MOST_SUSPECTS and problem.size <= MOST_DELICATE else ():
        used = labels[np.concatenate(z) != 0]
        if suspect not in used:
            continue
        kept = (labels < 0) | (np.isin(labels, used) & (labels != suspect))
        terms = tuple(
            _keeping(term, mask) for term, mask in zip(problem.terms, split(problem, kept * 1.0), strict=True)
        )
        relaxed = replace(domain, composite=replace(problem, terms=terms))
        probe = Probe.of(homogenised(relaxed.composite), control)
        if probe is None or probe.depth > 0:
            continue
        hint = split(problem, np.concatenate(probe.z[:-1]) * kept)
        found = _conflict(relaxed, Balanced.of(relaxed.composite, with_offsets=True), hint, control)
        if found and proves_infeasible(domain, smaller := split(problem, np.concatenate(found) * kept), SHARP):
            z = smaller
    return z


def _keeping(term: Term, mask: Array) -> Term:
    """The same rows, of which those outside the mask always hold."""
    slack = 0.0 if is_equality(term.function) else centre(term.function)
    argument = argument_of(term) * mask + slack * (1 - mask)
    return Term(term.function, argument.linear_map(term.map.cols), argument.offset)


def _claimed_multipliers(form: Form, domain: System, solution: Solution) -> Dual | None:
    edges = [edge for term in form.composite.terms for edge in recession.domain(term.function)]
    parts = [edge.sign * solution.z[source] for edge, source in zip(edges, domain.sources, strict=True)]
    if not all(np.isfinite(part).all() for part in parts):
        return None
    return tuple(edge.cone.repair_dual(part, part) for edge, part in zip(edges, parts, strict=True))


def _conflict(domain: System, rows: Balanced, hint: Dual | None, control: Control) -> Dual | None:
    for z in _candidates(domain, rows, None if hint is None else np.concatenate(hint) / rows.row_units, control):
        for _ in range(3):
            multipliers = split(domain.composite, z * rows.row_units)
            if proves_infeasible(domain, multipliers, SHARP):
                return multipliers
            z = _rebalanced(domain, rows, z)
    return None


def _candidates(domain: System, rows: Balanced, hint: Array | None, control: Control) -> Iterator[Array]:
    """Multipliers in balanced units, the smallest conflicts first."""
    linear, size = np.flatnonzero(~rows.curved), domain.composite.size

    def vertex(chosen: Indices, cones: list[Array]) -> Iterator[Array]:
        single = -sp.eye_array(len(rows.signed), format="csr")[chosen]
        blends = sp.vstack([single, *(sp.csr_array(cone[None, :]) for cone in cones)], format="csr")
        free = np.append(~rows.signed[chosen], np.zeros(len(cones), dtype=bool))
        if (found := irreducible_conflict(domain, rows, blends, free, control)) is not None:
            yield found

    if hint is not None and hint.any():
        hint = hint / np.abs(hint).max()
        most = LEAST_BATCH + 4 * size
        for chosen in _heavy_rows(rows, hint, most):
            yield from vertex(chosen, [])
        if len(linear) > most:
            # The rows of most weight tend to err on one side, so an even sample joins them.
            heaviest = linear[np.argsort(-np.abs(hint[linear]))[:most]]
            yield from vertex(np.union1d(heaviest, linear[:: len(linear) // most]), [])
    yield from vertex(linear, [])
    if hint is None or not hint.any():
        return
    owners = np.repeat(np.arange(len(domain.sources)), [term.map.rows for term in domain.composite.terms])
    if rows.curved.any():
        # Each curved cone's multipliers blend its rows into one valid linear inequality.
        yield from vertex(linear, [hint * (owners == term) for term in np.unique(owners[rows.curved])])
    peaks = np.zeros(len(domain.sources))
    np.maximum.at(peaks, owners, np.abs(hint))
    for share in (*NOISE_SHARES[::-1], 0.0):
        yield hint * (np.where(rows.curved, peaks[owners], np.abs(hint)) > share)


def _heavy_rows(rows: Balanced, hint: Array, most: int) -> Iterator[Indices]:
    """Growing sets of the linear rows of most weight, each with the bounds on its variables. They make small LPs."""
    if len(hint) <= LEAST_BATCH or rows.curved.any():
        return
    if 4 * np.count_nonzero(hint) <= len(hint):
        yield np.flatnonzero(hint)
    pattern = rows.matrix[:, :-1] != 0
    is_bound = pattern.sum(axis=1) <= 1
    general = np.flatnonzero(~is_bound)
    general = general[np.argsort(-np.abs(hint[general]), kind="stable")]
    for share in HEAVY_SHARES:
        if 0 < (count := int(share * len(general))) < most:
            touched = pattern[general[:count]].sum(axis=0) > 0
            yield np.union1d(general[:count], np.flatnonzero(is_bound & (pattern @ touched)))


def _rebalanced(domain: System, rows: Balanced, z: Array) -> Array:
    """z moved within its margins toward A'z = 0."""
    pairs = zip(domain.composite.terms, split(domain.composite, z), strict=True)
    margins = np.concatenate(
        [t.function.polar_margins(part) if isinstance(t.function, Cone) else np.abs(part) for t, part in pairs]
    )
    used, matrix = np.flatnonzero(margins), rows.matrix[:, :-1]
    moved = z.copy()
    moved[used] += margins[used] * cancelling_move(scale_rows(matrix[used], margins[used]), matrix.T @ z)
    return np.where((np.abs(moved) > 1e-6 * np.abs(z)) & ~(rows.signed & (moved > 0)), moved, 0.0)


def _infeasible(form: Form, domain: System, chain: list[Dual]) -> Existence:
    largest = max(np.abs(part).max(initial=0.0) for part in chain[0])
    z = [part * np.exp2(-np.floor(np.log2(largest))) for part in chain[0]]
    by_term = list(form.composite.zero_dual())
    for source, part in zip(domain.sources, z, strict=True):
        by_term[source] = part
    multipliers = {label: values for label, values in form.multipliers(tuple(by_term)).items() if values.any()}
    unlabelled = (part * (labels < 0) for part, labels in zip(z, labelled_rows(form, domain), strict=True))
    implied = {index: part for index, part in enumerate(unlabelled) if part.any()}
    # The contradiction on a face may draw on any constraint.
    conflict = list(multipliers if len(chain) == 1 else form.constraints())
    extras = {"implied": implied, "on_face": chain[1] if len(chain) > 1 else None}
    sources = [domain.sources[index] for index in implied]
    domains = dict.fromkeys(
        domain_name(form, term)
        for term in sources
        if not conflict or form.origins[term].role in ("objective", "domain")
    )
    culprits = [_with_rows(form, label, multipliers.get(label)) for label in conflict] + list(domains)
    witness = {"conflict": conflict or list(domains), "multipliers": multipliers}
    steps = ["Weight each of these constraints by its multiplier and add them up: the variables cancel."]
    if len(chain) > 1:
        steps.append("The sum leaves no slack, so every feasible point would lie on an edge of the curved constraints.")
        steps.append("On that edge a further weighted sum is false, although points come arbitrarily close.")
    else:
        steps.append("What is left is a false statement about numbers, so no point satisfies them all.")
    verdict = Verdict(
        "no",
        f"The model is infeasible: {listed(culprits)} cannot {'all ' if len(culprits) > 1 else ''}be satisfied.",
        witness=witness | {key: value for key, value in extras.items() if value},
        steps=tuple(steps),
        advice=f"Relax or remove {'one of ' if len(culprits) > 1 else ''}{listed(culprits)}.",
    )
    return Existence(verdict, "infeasible")


def _with_rows(form: Form, label: str, multipliers: Array | None) -> str:
    names = form.row_names.get(label)
    if multipliers is None or multipliers.ndim != 1 or (multipliers.all() and not names):
        return label
    rows = np.flatnonzero(multipliers).tolist()
    if names:
        return f"{label} ({listed([names[row] for row in rows])})"
    return f"{label} (row{'s' if len(rows) > 1 else ''} {listed(rows)})"
