"""The `dual_cd` backend: support vector machines, and ℓ1 Markov random fields."""

from functools import partial
from math import log2

from ..form.form import Form
from ..solvers.composite import Solution
from ..solvers.control import Control
from ..solvers.dual.cost import machine_seconds
from ..solvers.dual.field import Field, find_field, solve_field
from ..solvers.dual.machine import Machine, find_machine
from ..solvers.functions import Piecewise, Quadratic
from .base import Backend, Offer, Refusal


class DualCoordinateDescent(Backend):
    name = "dual_cd"

    def offer(self, form: Form) -> Offer | Refusal:
        problem = form.composite
        if field := find_field(problem):
            reason = "a separable loss with an ℓ1 penalty on the edges of a graph"
            return Offer(_field_cost(field), reason, partial(solve_field, field))
        for term, origin in zip(problem.terms, form.origins, strict=True):
            if not isinstance(term.function, Piecewise | Quadratic):
                return Refusal(f"{origin.text} is not piecewise linear or quadratic")
        machine = find_machine(problem)
        if isinstance(machine, str):
            return Refusal(machine)
        reason = f"a piecewise loss with a {'ridge' if machine.kernel_weight is None else 'kernel'} penalty"
        return Offer(machine_seconds(machine), reason, partial(_run_machine, machine))


def _run_machine(machine: Machine, control: Control, start: Solution | None) -> Solution:
    from ..solvers.dual.svm import solve_machine

    return solve_machine(machine, control, start)


def _field_cost(field: Field) -> float:
    nodes, edges = field.problem.size, field.edge_count
    return 3e-4 + (1.2e-8 if edges < nodes else 6e-8) * edges * log2(nodes + 1)


BACKEND = DualCoordinateDescent()
