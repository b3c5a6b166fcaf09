"""Values that must be known while the model is read: sizes, indexes, defaults and options."""

from typing import Any

import numpy as np

from ..errors import Error
from ..expression import Constant, Expr, Parameter, postorder
from ..expression.evaluation import Evaluator
from ..expression.node import Alias
from ..expression.operators import as_vector
from ..expression.values import dense_if_sparse
from .inference import Open, Value
from .products import plain


class Known:
    def __init__(self) -> None:
        self.structural: set[str] = set()
        """The parameters that these values depend on."""

    def value(self, value: Value, role: str) -> Any:
        node = plain(value)
        if not node.is_constant:
            raise Error(f"{role} must be data, but {node} depends on a variable")
        self.structural.update(leaf.name for leaf in postorder([node]) if isinstance(leaf, Parameter))
        return dense_if_sparse(Evaluator().constant(node))

    def number(self, value: Value, role: str) -> Any:
        """A Python number, or a list of them. Whole ones are integers."""
        if isinstance(value, Open):
            return value
        numbers = [int(x) if x.is_integer() else x for x in np.ravel(self.value(value, role)).tolist()]
        return numbers[0] if len(numbers) == 1 else numbers

    def index(self, value: Value, target: Expr) -> Any:
        """An array of positions, or a mask."""
        if isinstance(value, Open):
            return value
        numbers = np.asarray(self.value(as_vector(plain(value)), "an index"))
        while isinstance(value, Alias):
            value = value.args[0]
        is_mask = isinstance(value, Constant) and value.data.is_mask
        if is_mask or (numbers.ndim == 2 and numbers.shape == target.shape and np.isin(numbers, (0, 1)).all()):
            return numbers.astype(bool)
        if not np.all((np.abs(numbers) < 2**53) & (numbers == np.round(numbers))):
            raise Error(f"an index must be whole numbers or a Boolean mask, and {plain(value)} is neither")
        return numbers.astype(np.intp)
