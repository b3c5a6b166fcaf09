"""One walk over a CVXPY problem's trees, which remembers what each of their nodes became."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from copy import copy
from functools import cache
from itertools import count
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp

from ..atoms.affine import diag
from ..errors import Error
from ..expression import Constant, Constraint, Expr, Parameter, Variable, postorder
from ..expression.evaluation import Evaluator
from ..expression.node import Shape, describe_shape
from ..expression.values import Data, as_data, dense_if_sparse
from . import constraints, linear, nonlinear
from .layout import Node, broadcast, gathered, held_shape, kind_of, numbered, scattered, shaped

Rule = Callable[..., Expr]
"""From the translator, a node and its converted arguments to the node's entries in row-major order."""

RULES = linear.RULES | nonlinear.RULES
REFUSALS = {
    "is quasiconvex or quasiconcave, not convex": "ceil floor length sign dist_ratio gen_lambda_max condition_number",
    "is convex only after a change to logarithms": "Prod cumprod gmatmul pf_eigenvalue one_minus_pos eye_minus_inv",
    "needs integer variables": "And Or Not Xor FiniteSet",
    "stands for an approximation in CVXPY": "quantum_rel_entr RelEntrConeQuad OpRelEntrConeQuad",
}
REFUSED_ATTRIBUTES = ("boolean", "integer", "complex", "imag", "hermitian")
ASYMMETRY = 1e-10
"""Mirrored entries that differ by less than this share differ by rounding."""


def refuse(node: Node) -> NoReturn:
    kind = kind_of(node)
    reason = next((reason for reason, kinds in REFUSALS.items() if kind in kinds.split()), "has no counterpart here")
    raise Error(f"CVXPY's {kind} does not convert: it {reason}")


def unused(name: str, taken: Container[str]) -> str:
    return name if name not in taken else next(fresh for k in count(2) if (fresh := f"{name}_{k}") not in taken)


def held_data(value: Any, name: str) -> Data:
    return as_data(np.ravel(dense_if_sparse(value)) if np.ndim(value) > 2 else value, name)


class Translator:
    def __init__(self, problem: Node, names: Mapping[int, str], values: Mapping[str, Data]) -> None:
        """`names` holds those of the variables and parameters by CVXPY's id, and `values` the parameters' data."""
        self.names, self.values = dict(names), values
        self.is_dcp: Callable[[], bool] = cache(problem.is_dcp)
        self.variables: list[tuple[Node, Variable]] = []
        self.implied: list[Node] = []
        """CVXPY constraints that an atom holds."""
        self.symmetries: list[Constraint] = []
        self.peeked: set[str] = set()
        self._labels: set[str] = set()
        # Nodes are kept beside their results, so that no id is reused.
        self._done: dict[int, tuple[Node, Expr]] = {}

    def reading(self, node: Node) -> Expr:
        """An expression in the problem's variables. This translator is left as it is."""
        reader = copy(self)
        reader.names, reader._done, reader.peeked = dict(self.names), dict(self._done), set()
        reader.variables, reader.implied, reader.symmetries = [], [], []
        value = reader.expression(node)
        if reader.variables or reader.implied:
            raise Error(f"{node} has variables or constraints that the problem does not have")
        return value

    def expression(self, root: Node) -> Expr:
        pending = [root]
        while pending:
            node = pending.pop()
            if id(node) in self._done:
                continue
            args = () if kind_of(node) in nonlinear.WHOLE or _is_literal(node) else node.args
            if missing := [arg for arg in args if id(arg) not in self._done]:
                pending += [node, *missing[::-1]]
            else:
                self._done[id(node)] = node, self._converted(node, [self._done[id(arg)][1] for arg in args])
        return self._done[id(root)][1]

    def _converted(self, node: Node, args: Sequence[Expr]) -> Expr:
        kind = kind_of(node)
        if 0 in node.shape:
            raise Error(f"{node} is empty: its shape is {node.shape}")
        if kind in nonlinear.WHOLE:
            value = nonlinear.WHOLE[kind](self, node)
        elif _is_literal(node):
            value = self.constant(node.value)
        elif kind in RULES:
            value = RULES[kind](self, node, *args)
        elif node.args:
            refuse(node)
        else:
            value = self._parameter(node) if node.is_constant() else self._variable(node)
        return shaped(value, node.shape) if value.shape else broadcast(value, (), node.shape)

    def constant(self, value: Any) -> Expr:
        return Constant(held_data(value, "a constant of the CVXPY problem"))

    def _parameter(self, node: Node) -> Expr:
        if (name := self.names.get(node.id)) is None:
            return self.constant(parameter_value(node))
        data, shape = self.values[name], held_shape(node.shape)
        if data.shape != shape:
            raise Error(f"{name} is {describe_shape(shape)} in CVXPY, so it cannot be {describe_shape(data.shape)}")
        return Parameter(data, name)

    def _variable(self, node: Node) -> Expr:
        attributes = node.attributes
        for attribute in REFUSED_ATTRIBUTES:
            if np.ndim(attributes[attribute]) or attributes[attribute]:
                raise Error(f"{node.name()} is {attribute}, and only real continuous variables convert")
        name = self.names.get(node.id) or self.names.setdefault(node.id, unused(node.name(), self.names.values()))
        if attributes["diag"]:
            value = diag(variable := Variable(node.shape[0], name))
        elif node.sparse_idx is not None:
            places = np.unique(np.ravel_multi_index(tuple(node.sparse_idx), node.shape))
            value = scattered(variable := Variable(len(places), name), places, node.shape)
        else:
            symmetric = any(attributes[attribute] for attribute in ("symmetric", "PSD", "NSD"))
            if symmetric and node.ndim > 2:
                raise Error(f"{name} is a batch of symmetric matrices, which does not convert: declare each one")
            value = variable = Variable(held_shape(node.shape), name, symmetric)
        self.variables.append((node, variable))
        return value

    def entrywise(self, nodes: Sequence[Node], shape: Shape) -> list[Expr]:
        """Operands in one shape. Scalars stay scalars, even those that CVXPY has promoted."""
        operands = []
        for node in nodes:
            source = node.args[0] if kind_of(node) == "Promote" else node
            value = self.expression(source)
            operands.append(shaped(value, ()) if value.size == 1 else broadcast(value, source.shape, shape))
        return operands

    def peek(self, node: Node) -> Any:
        """The value of a constant. The problem is converted again if a parameter in it changes."""
        value = self.expression(node)
        self.peeked.update(leaf.name for leaf in postorder([value]) if isinstance(leaf, Parameter))
        return dense_if_sparse(Evaluator().finite(value))

    def symmetric_part(self, node: Node) -> Expr:
        matrix = self.expression(node)
        return matrix if isinstance(matrix, Variable) and matrix.symmetric else (matrix + matrix.T) / 2

    def made_symmetric(self, matrix: Expr) -> Expr:
        """For the atoms of which CVXPY constrains the argument to be symmetric.

        Entries that agree already get no constraint, since its row would hold nothing but rounding errors.
        """
        random, point = np.random.default_rng(0), {}
        for leaf in postorder([matrix]):
            if isinstance(leaf, Variable):
                draw = random.uniform(1, 2, leaf.shape)
                point[leaf.name] = draw + draw.T if leaf.symmetric else draw
        sample = dense_if_sparse(Evaluator().at([matrix], point)[0][matrix])
        sizes = np.abs(sample)
        differs = np.abs(sample - sample.T) > ASYMMETRY * (sizes + sizes.T + 1e-4 * sizes.max())
        if not differs.any():
            return matrix
        places, upper = numbered(matrix.shape), np.triu(differs)
        self.symmetries.append(gathered(matrix, places[upper]) == gathered(matrix, places.T[upper]))
        return matrix + differs / 2 * (matrix.T - matrix)

    def unused_label(self, label: str) -> str:
        self._labels.add(fresh := unused(label, self._labels))
        return fresh

    def constraint(self, node: Node) -> constraints.Converted:
        if kind_of(node) not in constraints.RULES:
            refuse(node)
        converted = constraints.RULES[kind_of(node)](self, node)
        if node.label is None or converted.constraint.label is not None:
            return converted
        return constraints.Converted(converted.constraint.labelled(self.unused_label(node.label)), converted.dual)


def parameter_value(node: Node) -> Any:
    value = node.value if node.sparse_idx is None else node.value_sparse
    if value is None:
        raise Error(f"the parameter {node.name()} has no value: set its .value before converting")
    return sp.csr_array(value) if sp.issparse(value) and value.ndim == 2 else value


def _is_literal(node: Node) -> bool:
    """CVXPY calls some expressions constant that hold variables, such as x^0."""
    if kind_of(node) == "NegExpression" and node.ndim == 1:
        return False  # In u - y, cross-validation knows the response by its sign.
    return bool(node.is_constant() and not node.parameters() and not node.variables())
