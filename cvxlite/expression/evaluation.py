"""Numerical values of expressions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .. import limits
from ..errors import Error
from ..solvers.blocks import Block, structured
from .node import Constant, Expr, Parameter, Variable, postorder, unless_constant
from .values import Data, dense_if_sparse, first_position, is_moderate, stored_entries


class Evaluator:
    """Evaluates nodes under one setting of the parameters, and remembers the constant ones."""

    def __init__(self, overrides: Mapping[str, Data] | None = None, known: dict[Expr, Any] | None = None) -> None:
        self.overrides = overrides or {}
        self.known = known or {}
        self._moderate: dict[Expr, bool] = {}

    def data(self, leaf: Constant) -> Data:
        return self.overrides.get(leaf.name, leaf.data) if isinstance(leaf, Parameter) else leaf.data

    def constant(self, node: Expr) -> Any:
        if isinstance(node, Constant):
            if (data := self.data(node)).is_remote:
                raise Error(f"{node} is a Dask collection, which is never gathered silently, but is needed whole here")
            return data.value
        if node not in self.known:
            with np.errstate(all="ignore"):
                for part in postorder([node], self.known):
                    if not isinstance(part, Constant):
                        value = part.evaluate(*_prepared(part, map(self.constant, part.args)))
                        self.known[part] = value.tocsr() if getattr(value, "format", None) == "coo" else value
        return self.known[node]

    def finite(self, node: Expr, infinite_bound: bool = False) -> Any:
        """The value of a constant node, or an error that names the data at fault."""
        value = self.constant(node)
        if self._is_moderate(node):
            return value
        if infinite_bound and not np.isnan(stored_entries(value)).any():
            return value
        for part in postorder([node]):
            if position := first_position(self.constant(part), lambda entries: ~np.isfinite(entries)):
                kind = "NaN" if np.isnan(stored_entries(self.constant(part))).any() else "infinity"
                raise Error(f"{part} has {kind}{position}; only a bound may be infinite, and nothing may be NaN")
        position = first_position(value, lambda entries: np.abs(entries) > limits.MAGNITUDE)
        raise Error(f"{node} has a number beyond {limits.MAGNITUDE:g}{position}, too large to square: rescale it")

    def _is_moderate(self, node: Expr) -> bool:
        """Data was scanned when it came in. An operation may hand a value on as it is, as for a symmetric matrix."""
        if isinstance(node, Constant):
            return self.data(node).is_moderate
        if node not in self._moderate:
            value = self.constant(node)
            source = next((arg for arg in node.args if self.constant(arg) is value), None)
            self._moderate[node] = is_moderate(stored_entries(value)) if source is None else self._is_moderate(source)
        return self._moderate[node]

    def block(self, node: Expr) -> Block:
        """A constant matrix as a block. Data is lent as it is stored, which may be in float32."""
        if not isinstance(node, Constant) or (data := self.data(node)).is_remote or not data.is_moderate:
            return structured(self.finite(node))
        return data.block

    def at(self, nodes: Iterable[Expr], point: Mapping[str, Any]) -> tuple[dict[Expr, Any], float]:
        """The values of the nodes at a point, and how far it lies outside their domains."""
        values: dict[Expr, Any] = {}
        outside = 0.0
        with np.errstate(all="ignore"):
            for node in postorder(nodes, children=unless_constant):
                if node.is_constant:
                    values[node] = self.constant(node)
                elif isinstance(node, Variable):
                    if node.name not in point:
                        raise Error(f"{node.name} is not a variable of this model")
                    values[node] = point[node.name]
                else:
                    arguments = _prepared(node, (values[arg] for arg in node.args))
                    values[node] = node.evaluate(*arguments)
                    outside = max(outside, node.violation(*arguments))
        return values, outside


def _prepared(node: Expr, values: Iterable[Any]) -> list[Any]:
    return list(values if node.takes_sparse else map(dense_if_sparse, values))
