"""Turns the syntax of expressions and constraints into their trees, for the data at hand."""

from itertools import pairwise
from math import isinf
from typing import Any

import numpy as np

from .. import limits
from ..errors import Error
from ..expression import Constant, Constraint, Expr
from ..expression.node import Shape
from ..expression.operators import Add, Index, as_vector, literal
from .calls import Calls
from .inference import Open, Value, any_open
from .names import Locals, Names
from .products import Row, plain, transpose
from .scope import FOREIGN_NAMES, Frame, Scope
from .tree import Node, SourceError


class Expressions:
    """One pass over a script. Each kind of node has a method of its name."""

    def __init__(self, scope: Scope, shapes: dict[str, Shape]) -> None:
        self.names = Names(scope, shapes, self.read)
        self.calls = Calls(self.names)
        self.scope, self.clues, self.known = scope, self.names.clues, self.names.known
        self._call = self.calls.read
        self._depth = self._expanded = 0

    def read(self, node: Node, local: Locals) -> Value:
        while node.kind == "group":
            node = node.parts[0]
        self._depth += 1
        self._expanded += bool(local)
        try:
            if self._depth > 2 * limits.NESTING:
                raise Error(f"the expression passes the limit of {limits.NESTING} levels of nesting")
            if self._expanded > limits.OPERATIONS:
                raise Error(f"the defs expand to more than the limit of {limits.OPERATIONS:,} operations")
            return getattr(self, "_" + node.kind)(node, local)
        except SourceError:
            raise
        except Error as error:
            raise node.error(str(error)) from None
        finally:
            self._depth -= 1

    def _name(self, node: Node, local: Locals) -> Value:
        return self.names.lookup(node.parts[0].word, local)

    def _declaration(self, node: Node, local: Locals) -> Value:
        return self.names.resolve(node.parts[0].word)

    _assignment = _declaration

    def _number(self, node: Node, local: Locals) -> Value:
        if isinf(number := float(node.parts[0].word)):
            raise Error("this number is too large; write inf for no bound")
        return Constant(number)

    def _string(self, node: Node, local: Locals) -> Value:
        if node.written == '"fro"':
            raise Error("write norm_fro(X) for the Frobenius norm")
        raise Error('text in quotes names a file or columns, as in data t = "file.csv" or t["age", "dose"]')

    def _list(self, node: Node, local: Locals) -> Value:
        items = [self.clues.settled(self.read(item, local)) for item in node.parts]
        return Open() if any_open(items) else literal([plain(item) for item in items])

    def _sum(self, node: Node, local: Locals) -> Value:
        terms = [self.read(term, local) for term in node.parts[::2]]
        return self._added(terms, (1.0, *(1.0 if sign.word == "+" else -1.0 for sign in node.parts[1::2])))

    def _sign(self, node: Node, local: Locals) -> Value:
        value = self.read(node.parts[1], local)
        return value if node.parts[0].word == "+" else self._added([value], (-1.0,))

    def _added(self, terms: list[Value], signs: tuple[float, ...]) -> Value:
        if any_open(terms):
            return self.clues.added(terms)
        total = Add([plain(term) for term in terms], signs)
        return Row(total) if total.ndim == 1 and all(isinstance(t, Row) or not t.shape for t in terms) else total

    def _product(self, node: Node, local: Locals) -> Value:
        value, previous = self.read(node.parts[0], local), ""
        for position in range(1, len(node.parts), 2):
            left, token, right = node.parts[position - 1 : position + 2]
            if token.word == "NUMBER" and (previous in ("/", "./") or _ends_in_a_power(left)):
                raise Error(f"{node.text[node.start : right.end]} is ambiguous: add brackets or a *")
            operator, factor = "*" if token.kind == "IMPLICIT" else token.word, self.read(right, local)
            if right.kind == "name" and operator in ("*", "@"):
                factor = self.names.after(value, right.parts[0].word, factor, local)
            value, previous = self.clues.multiplied(value, operator, factor), operator
        return value

    def _power(self, node: Node, local: Locals) -> Value:
        base, exponent = [self.clues.settled(self.read(part, local)) for part in node.parts[::2]]
        if any_open([base, exponent]):
            return self.clues.settled(self.clues.added([base, exponent]))
        return Row(base.vector ** plain(exponent)) if isinstance(base, Row) else base ** plain(exponent)

    def _transpose(self, node: Node, local: Locals) -> Value:
        value = self.clues.settled(self.read(node.parts[0], local))
        return Open(value.name, not value.is_row) if isinstance(value, Open) else transpose(value)

    def _column(self, node: Node, local: Locals) -> Value:
        return self._columns(node.parts[0], (node.parts[1].word,), as_matrix=False)

    def _columns(self, table: Node, columns: tuple[str, ...], as_matrix: bool) -> Value:
        name = table.parts[0].word if table.kind == "name" else ""
        if name and not self.names.is_known(name) and columns != ("T",):
            raise Error(f'no table is bound to {name}: write data {name} = "file.csv", or pass --data {name}=FILE')
        if not self.scope.is_data(name) or not isinstance(frame := self.scope.data(name), Frame):
            hint = FOREIGN_NAMES["T"] * (columns == ("T",))
            raise Error(f"{table.written} is not a table, so it has no named columns.{hint}")
        return self.scope.columns(name, frame, columns, as_matrix)

    def _index(self, node: Node, local: Locals) -> Value:
        target, *subscripts = node.parts
        if all(subscript.kind == "string" for subscript in subscripts):
            return self._columns(target, tuple(subscript.written[1:-1] for subscript in subscripts), as_matrix=True)
        value = self.read(target, local)
        if isinstance(value, Open):
            return self.clues.indexed(value)
        array = plain(value)
        key = tuple(self._subscript(subscript, local, array) for subscript in subscripts)
        if array.is_constant and array.shape[1:] == (1,) and len(key) == 1 and isinstance(key[0], np.ndarray):
            array = array if key[0].ndim else as_vector(array)
        written = node.text[subscripts[0].start : subscripts[-1].end]
        is_named = not local and any(isinstance(part, np.ndarray) and part.ndim for part in key)
        return Open() if any_open(key) else Index(array, key, written if is_named else "")

    def _subscript(self, node: Node, local: Locals, target: Expr) -> Any:
        if node.kind != "slice":
            return self.known.index(self.read(node, local), target)
        ends = [part and self.known.number(self.read(part, local), "the end of a slice") for part in node.parts]
        return Open() if any_open(ends) else slice(*ends)

    def _constraint(self, node: Node, local: Locals) -> Value:
        label, *parts = node.parts
        sides = [self.read(side, local) for side in parts[::2]]
        if any_open(sides):
            for pair in pairwise(sides):
                self.clues.settled(self.clues.added(pair) if any_open(pair) else None)
            return None
        text = " ".join(node.text[parts[0].start : node.end].split())
        relations = [relation.word for relation in parts[1::2]]
        return Constraint([plain(side) for side in sides], relations, label and label.word, text)


def _ends_in_a_power(node: Node) -> bool:
    while node.kind == "sign":
        node = node.parts[1]
    return node.kind == "power"
