"""Which parts of a model are sums over observations, and what they predict."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..atoms import Call
from ..errors import Error
from ..expression import Constant, Expr, Variable, postorder
from ..expression.evaluation import Evaluator
from ..expression.node import unless_constant
from ..expression.operators import Add, Divide, MatMul, Multiply, Reshape, is_negation
from ..expression.values import dense_if_sparse
from ..model import Model, written_operands
from .trees import function_name, reads, unaliased

SUMS = ("sum", "mean", "sum_squares", "norm1", "dot")
NORMS = ("norm", "norm2", "norm_fro")
CLASS_LOSSES = ("hinge", "squared_hinge", "logistic", "multinomial")
SIZES = ("len", "rows", "cols")


@dataclass(frozen=True, eq=False)
class Part:
    """One summand of the objective: the product of `factors` and `node`."""

    node: Expr
    factors: tuple[Expr | float, ...] = ()

    def weight(self, evaluator: Evaluator) -> float:
        values = [evaluator.constant(factor) if isinstance(factor, Expr) else factor for factor in self.factors]
        return float(np.prod([np.sum(value) for value in values]))

    def varies_with(self, name: str | None) -> bool:
        return any(isinstance(factor, Expr) and reads([factor], name) for factor in self.factors)


@dataclass(frozen=True, eq=False)
class Observations:
    losses: list[Part]
    """The sums over the observations. The first gives the prediction."""
    others: list[Part]
    """The rest of the objective."""
    prediction: Expr
    response: Expr | None

    @property
    def by_entry(self) -> bool:
        """Whether each entry of a matrix is an observation, as in an image, rather than each row."""
        return self.prediction.ndim == 2 and not _designs(self.prediction) and not self._is("multinomial")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.prediction.shape or _row_shape(self.losses[0].node)

    @property
    def count(self) -> int:
        return int(np.prod(self.shape)) if self.by_entry else self.shape[0]

    @property
    def is_smoother(self) -> bool:
        """Whether the prediction is a variable with an entry of its own for each observation."""
        direct = postorder([self.prediction], children=lambda n: () if isinstance(n, MatMul) else unless_constant(n))
        return any(isinstance(node, Variable) and node.size >= self.count for node in direct)

    @property
    def sources(self) -> set[Expr]:
        """The data with a row for each observation."""
        return _sources([self.prediction, *([] if self.response is None else [self.response])], self.shape[0])

    def classes(self, evaluator: Evaluator) -> np.ndarray | None:
        """The label of each observation, if the response is a class."""
        if self.response is None or self.response.size != self.count:
            return None
        labels = np.ravel(dense_if_sparse(evaluator.constant(self.response)))
        return labels if self._is(*CLASS_LOSSES) or set(np.unique(labels)) in ({0, 1}, {-1, 1}) else None

    def weight_per_row(self, part: Part, evaluator: Evaluator) -> float:
        return part.weight(evaluator) / (self.count if function_name(part.node) == "mean" else 1)

    def unit(self, evaluator: Evaluator) -> float:
        """The factor in front of the loss, such as 1/n. The half in 0.5*sum_squares(r) is the loss's own."""
        weight = abs(self.weight_per_row(self.losses[0], evaluator))
        is_half = min(abs(weight - 0.5), abs(weight * self.count - 0.5)) < 1e-12
        return 2 * weight if is_half and not is_named_loss(self.losses[0].node) else weight

    def _is(self, *names: str) -> bool:
        return function_name(self.losses[0].node) in names


def is_named_loss(node: Expr) -> bool:
    return isinstance(node, Call) and node.entry.group == "loss"


def find_observations(model: Model, evaluator: Evaluator, parameter: str | None = None) -> Observations:
    """A term that the varied `parameter` weighs is taken for the loss only if nothing else qualifies as well."""
    parts = list(summands(model.objective, -1.0 if model.goal == "maximize" else 1.0))
    sides = [Part(side) for constraint in model.constraints for side in constraint.sides if not side.is_constant]
    sums = [found for part in parts for found in _sums_in(part)]
    ranked = {part: rank for part in sums if (rank := _rank(part, parameter))}
    if not ranked:
        sums = [found for side in sides for found in _sums_in(side)]
        ranked = {part: rank for part in sums if (rank := _rank(part, parameter)) and rank[0] > 1}
    if not ranked:
        raise Error(
            "the model has no loss that sums over observations: write it on whole vectors,"
            " as in squared(X*b, y) or sum_squares(y - X*b)"
        )
    first = max(ranked, key=ranked.__getitem__)
    found = Observations([first], [], *_reading(first.node))
    losses = [first, *(part for part in sums if part is not first and _belongs(part, found, parameter))]
    others = [part for part in parts if part not in losses and part.weight(evaluator)]
    return Observations(losses, others, found.prediction, found.response)


def summands(root: Expr, sign: float = 1.0) -> Iterator[Part]:
    pending = [Part(root, (sign,))]
    while pending:
        part = pending.pop()
        node = unaliased(part.node)
        scalars = [arg for arg in node.args if arg.is_constant and arg.size == 1]
        if node.is_constant:
            continue
        if isinstance(node, Add):
            pending += [Part(arg, (*part.factors, each)) for arg, each in zip(node.args, node.signs, strict=True)][::-1]
        elif isinstance(node, Multiply) and scalars:
            pending.append(Part(node.factors[1], (*part.factors, scalars[0])))
        elif isinstance(node, Divide) and scalars and node.args[1].is_constant:
            pending.append(Part(node.args[0], (*part.factors, 1 / scalars[0])))
        elif isinstance(node, Reshape) and node.size == 1:
            pending.append(Part(node.args[0], part.factors))
        else:
            yield Part(node, part.factors)


def _sums_in(part: Part) -> Iterator[Part]:
    """The reductions of vectors to a scalar, also under scalar functions such as a square."""
    if _is_sum(part.node):
        yield part
        return
    for operand in written_operands(part.node):
        if operand.size == 1:
            for inner in summands(operand):
                yield from _sums_in(Part(inner.node, (*part.factors, *inner.factors)))


def _is_sum(node: Expr) -> bool:
    is_reduction = is_named_loss(node) or function_name(node) in SUMS + NORMS or isinstance(node, MatMul)
    return is_reduction and node.size == 1 and _row_shape(node) not in ((), (1,))


def _row_shape(node: Expr) -> tuple[int, ...]:
    return max((operand.shape for operand in written_operands(node)), key=lambda shape: (np.prod(shape), -len(shape)))


def _rank(part: Part, parameter: str | None) -> tuple[int, bool, bool] | None:
    """How surely this is the loss; None for what looks like a penalty."""
    prediction, response = _reading(part.node)
    has_design = bool(_designs(prediction))
    if is_named_loss(part.node) and response is not None and response.size > 1:
        return 2 + has_design, not part.varies_with(parameter), True
    if response is not None and response.size > 1:
        return 2 + has_design, not part.varies_with(parameter), False
    is_curved = function_name(part.node) in ("sum", "mean", "dot") or isinstance(part.node, MatMul)
    inside = {function_name(node) for node in postorder([part.node])}
    if is_curved and inside & {"exp", "log", "softplus", "log1p"} and _sources([part.node], _row_shape(part.node)[0]):
        return 1, not part.varies_with(parameter), has_design
    return None


def _belongs(part: Part, found: Observations, parameter: str | None) -> bool:
    """Whether another sum is over the same observations, as the two of sum(exp(X*b)) - y'(X*b) are."""
    if _row_shape(part.node)[0] != found.shape[0] or part.varies_with(parameter) != found.losses[0].varies_with(
        parameter
    ):
        return False
    response = _reading(part.node)[1]
    if is_named_loss(part.node) and response is not None and response.size > 1:
        return True
    is_linear = function_name(part.node) in ("sum", "mean", "dot") or isinstance(part.node, MatMul)
    if isinstance(part.node, MatMul) and not part.node.is_linear:
        return False
    is_plain = is_linear and unaliased(written_operands(part.node)[-1]) is unaliased(found.prediction)
    shared = _sources([part.node], found.shape[0]) & found.sources
    return is_plain or bool(shared and (is_linear or response is not None))


def _sources(roots: list[Expr], rows: int) -> set[Expr]:
    nodes = postorder(roots, children=lambda node: () if function_name(node) in SIZES else written_operands(node))
    return {node for node in nodes if isinstance(node, Constant) and node.shape[:1] == (rows,)}


def _designs(prediction: Expr) -> list[Expr]:
    """The data that multiplies variables: matrices, or columns that each have a scalar coefficient."""
    nodes = (node for node in postorder([prediction], children=unless_constant) if not node.is_constant)
    products = [node for node in nodes if isinstance(node, MatMul | Multiply) and node.is_linear]
    return [node.factors[0] for node in products if isinstance(node, MatMul) or node.factors[1].size < node.size]


def _reading(node: Expr) -> tuple[Expr, Expr | None]:
    """The prediction and the response of a sum."""
    operands = written_operands(node)
    if is_named_loss(node):
        u, y = operands[:2]
        u, y = (y, u) if u.is_constant else (u, y)
        return (u, y) if y.is_constant and y.size > 1 else _split(u)
    readings = [_split(inner) for operand in operands for inner in _affine_parts(operand)]
    if not readings:
        return node, None
    prediction, response = next((reading for reading in readings if reading[1] is not None), readings[0])
    if response is None:
        # In y'log(f) and y .* log(f), the counts weigh a function of the prediction.
        products = [part for part in postorder([node]) if isinstance(part, MatMul | Multiply) and not part.is_constant]
        logs = [part.factors for part in products if part.is_linear and function_name(part.factors[1]) == "log"]
        response = next((data for data, _ in logs if data.size == prediction.size), None)
    return prediction, response


def _affine_parts(root: Expr) -> list[Expr]:
    """The largest subexpressions that hold no nonlinear function."""
    affine: dict[Expr, bool] = {}
    for node in postorder([root], children=unless_constant):
        is_linear = (
            isinstance(node, Call | Variable) or unaliased(node) is not node or getattr(node, "is_linear", False)
        )
        is_linear = is_linear or (isinstance(node, Divide) and node.args[1].is_constant)
        affine[node] = node.is_constant or (is_linear and all(affine[arg] for arg in node.args))
    nodes = postorder([root], children=lambda node: () if affine[node] else written_operands(node))
    return [node for node in nodes if affine[node] and not node.is_constant]


def _split(residual: Expr) -> tuple[Expr, Expr | None]:
    """u and y from ±(u - y), from a margin such as 1 - y .* u, and from either times weights."""
    terms = _signed_terms(residual)
    variable = [(term, sign) for term, sign in terms if not term.is_constant]
    direction = max(variable, key=lambda pair: pair[0].size)[1]
    opposed = [term for term, sign in terms if term.is_constant and term.size > 1 and sign != direction]
    if opposed:
        kept = [(term, sign * direction) for term, sign in terms if term is not opposed[0]]
        return kept[0][0] if len(kept) == 1 else Add(*map(tuple, zip(*kept, strict=True))), opposed[0]
    node = variable[0][0]
    if len(variable) > 1 or any(term.is_constant and term.size > 1 for term, _ in terms):
        return residual if direction > 0 else -residual, None
    if isinstance(node, Multiply | Divide):
        data, inner = node.factors if isinstance(node, Multiply) else node.args[::-1]
        if inner.size == node.size:
            prediction, response = _split(inner)
            is_margin = response is None and data.size > 1 and (len(terms) > 1 or direction < 0 or is_negation(data))
            return prediction, (data.args[0] if is_negation(data) else data) if is_margin else response
    return node, None


def _signed_terms(root: Expr) -> list[tuple[Expr, float]]:
    terms, pending = [], [(root, 1.0)]
    while pending:
        part, sign = pending.pop()
        node = unaliased(part)
        if isinstance(node, Add) and (not node.is_constant or is_negation(node)):
            pending += [(arg, sign * each) for arg, each in zip(node.args, node.signs, strict=True)][::-1]
        elif isinstance(node, MatMul) and is_negation(node.args[0]):
            pending.append((MatMul(node.args[0].args[0], node.args[1]), -sign))
        else:
            terms.append((node, sign))
    return terms


def find_prediction(model: Model, evaluator: Evaluator) -> Expr:
    """The loss's prediction, or for a separator with no loss, the u of its constraint on y .* u."""
    if model.goal == "find" or not any(_rank(s, None) for part in summands(model.objective) for s in _sums_in(part)):
        for side in (side for constraint in model.constraints for side in constraint.sides if not side.is_constant):
            if side.ndim == 1 and _designs(prediction := _split(side)[0]):
                return prediction
    return find_observations(model, evaluator).prediction
