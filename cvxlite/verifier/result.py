"""Re-checks every claim of a saved result."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..errors import Error
from ..expression.values import dense_if_sparse
from ..form.binding import Binding
from ..form.form import Form
from ..solvers.accuracy import measure
from ..solvers.arrays import Array
from ..solvers.composite import Dual
from .convexity import convex_form, refutes_convexity
from .existence import holds_coercivity, holds_existence
from .existence.reading import Saved
from .uniqueness import holds_strict_convexity, holds_uniqueness

DEPENDENT_CLAIMS = ("exists", "unique", "coercive", "strictly_convex")
STATUSES = ("optimal", "infeasible", "unbounded", "not_attained", "inaccurate", "limit")
NEWEST_FORMAT = 1
LOOSEST_TOL = 1e-2
PROBES = 3


class _Rejected(Exception):
    pass


def objection(binding: Binding, saved: Saved) -> str | None:
    """The first claim that does not hold, or None if all do."""
    if not isinstance(saved, Mapping) or not isinstance(saved.get("certificate", saved), Mapping):
        raise Error("verify takes the dictionary of result.to_dict(), or {'certificate': certificate.to_dict()}")
    if saved.get("format", 1) not in range(1, NEWEST_FORMAT + 1):
        raise Error(f"the result has format {saved['format']}, which this version of cvxlite does not know")
    try:
        with np.errstate(all="ignore"):
            _check(binding, saved if "certificate" in saved else {"certificate": saved})
    except _Rejected as rejection:
        return str(rejection)
    except (Error, KeyError, TypeError, ValueError, IndexError, AttributeError, ArithmeticError) as error:
        return f"the result is malformed, or belongs to another model ({type(error).__name__}: {error})"
    return None


def _demand(holds: Any, complaint: str) -> None:
    if not holds:
        raise _Rejected(complaint)


def _check(binding: Binding, saved: Saved) -> None:
    certificate, status = saved["certificate"], saved.get("status")
    convex = certificate["convex"]
    if convex["verdict"] != "yes":
        refuted = convex["verdict"] == "no" and refutes_convexity(binding, convex)
        _demand(refuted or convex["verdict"] == "unknown", "the two points do not break convexity")
        silent = all(certificate[claim]["verdict"] in ("n/a", "unknown") for claim in DEPENDENT_CLAIMS)
        _demand(silent and status is None, "a model that is not proved convex has no status and no other verdict")
        return
    form = convex_form(binding, convex)
    if form is None:
        raise _Rejected("the evidence does not prove the model convex")
    _demand(status in (None, *STATUSES), f"{status!r} is not a status")
    is_infinite = status in ("infeasible", "unbounded")
    _demand(not is_infinite or saved.get("objective") is None, f"a model that is {status} has no finite objective")
    _check_lowering(binding, form)
    x, z = _optimum(binding, form, saved)
    exists = certificate["exists"]["verdict"]
    if (certificate["exists"].get("evidence") or {}).get("centred") and (centred := form.centred()):
        form, x = centred, centred.centring.forward(x) if centred.centring and x is not None else None
    _demand(holds_existence(form, certificate["exists"], status, saved), "the verdict on existence does not hold")
    _demand(certificate["unique"]["verdict"] in _allowed(exists == "no", exists == "yes"), "uniqueness is misstated")
    _demand(holds_uniqueness(form, certificate["unique"], x, z), "the verdict on uniqueness does not hold")
    infeasible = exists == "no" and "conflict" in certificate["exists"]["witness"]
    for claim in ("coercive", "strictly_convex"):
        _demand(certificate[claim]["verdict"] in _allowed(infeasible, True), f"the verdict {claim} is misstated")
    _demand(holds_coercivity(form, certificate["coercive"], certificate), "the verdict on coercivity does not hold")
    _demand(holds_strict_convexity(form, certificate["strictly_convex"]), "the verdict on strictness does not hold")


def _allowed(is_moot: bool, is_open: bool) -> tuple[str, ...]:
    return ("n/a", "unknown") if is_moot else ("yes", "no", "unknown") if is_open else ("unknown",)


def _optimum(binding: Binding, form: Form, saved: Saved) -> tuple[Array | None, Dual | None]:
    """The solution and its multipliers, judged again. The result's own figures replace those of the evidence."""
    evidence = (saved["certificate"]["exists"].get("evidence") or {}).get("optimum")
    if evidence is None:
        _demand(saved.get("status") != "optimal", "the status is optimal, but no multipliers show it")
        return None, None
    problem, tol = form.composite, float(evidence["tol"])
    x, z = np.array(evidence["x"], dtype=float), tuple(np.array(part, dtype=float) for part in evidence["dual"])
    shapes = [(term.map.rows,) for term in problem.terms]
    _demand(x.shape == (problem.size,) and [part.shape for part in z] == shapes, "the result is of another model")
    if saved.get("status") == "optimal":
        x[: form.user_size] = form.vector(saved["variables"])
        same = all(np.array_equal(value, saved["variables"][name]) for name, value in form.point(x).items())
        _demand(same, "a symmetric variable is not symmetric")
        if "duals" in saved:
            _take_multipliers(form, saved["duals"], z, tol)
    accuracy = measure(problem, x, z, tol)
    # JSON keeps every bit, but another machine may round differently.
    _demand(
        tol <= LOOSEST_TOL and accuracy.error <= 2 * tol, f"the point is not optimal: its error is {accuracy.error:.2g}"
    )
    strict = (term for term, origin in zip(problem.terms, form.origins, strict=True) if origin.strict)
    _demand(all((term.argument(x) > 0).all() for term in strict), "a strict relation does not hold")
    if saved.get("status") == "optimal":
        value, _ = binding.evaluate(form.point(x))
        terms = sum(abs(term.function.value(term.argument(x))) for term in problem.terms) + abs(problem.constant)
        slack = tol * (terms + float(np.abs(problem.cost) @ np.abs(x)))
        _demand(
            abs(saved["objective"] - value) <= slack or saved["objective"] == form.sense * accuracy.objective,
            "the objective is not that of the point",
        )
        _demand(saved.get("gap") is None or 0 <= saved["gap"] <= tol, "the stated gap is beyond the tolerance")
    return x, accuracy.z


def _take_multipliers(form: Form, duals: Saved, z: Dual, tol: float) -> None:
    constraints = form.constraints()
    _demand(duals.keys() == constraints.keys(), "the multipliers are not those of this model's constraints")
    for part, origin in zip(z, form.origins, strict=True):
        if origin.role == "constraint":
            part[:] = 0
    for label, links in constraints.items():
        multipliers = np.array(duals[label], dtype=float).reshape(len(links), *links[0].shape)
        for link, multiplier in zip(links, multipliers, strict=True):
            link.add_to(z, multiplier)
    for term, part in zip(form.composite.terms, z, strict=True):
        if term.function.is_constraint:
            repaired = term.function.repair_dual(part, part)
            _demand(np.abs(repaired - part).max() <= tol * np.abs(part).max(), "a multiplier has the wrong sign")


def _check_lowering(binding: Binding, form: Form) -> None:
    """The form must have the objective of the tree as written, wherever both are defined."""
    objective, generator = binding.template.model.objective, np.random.default_rng(0)
    for _ in range(PROBES):
        x = generator.uniform(0.1, 1, form.user_size)
        values, outside = binding.evaluator.at([objective], form.point(x))
        written, (lowered, violation) = float(dense_if_sparse(values[objective])), binding.evaluate(form.point(x))
        candidates = [lowered]
        if form.composite.size == form.user_size and not violation:
            candidates.append(form.sense * form.composite.value(x))
        if np.isfinite([written, *candidates]).all() and not outside:
            size = max((np.abs(value).max() for value in values.values() if not value.shape), default=0.0)
            _demand(
                np.allclose(candidates, written, 1e-6, 1e-6 * size), "the lowered model differs from the written one"
            )
