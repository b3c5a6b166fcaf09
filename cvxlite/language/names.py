"""The value of each name in one pass over a script: data, a variable, a let, or a product such as Ax."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from ..errors import Error
from ..expression import Constant, Expr, Variable
from ..expression.node import Alias, Shape
from ..expression.values import as_data
from .inference import Clues, Open, Value, any_open, shape_after
from .known import Known
from .products import Row
from .scope import FOREIGN_NAMES, LOOKS_LIKE_A_PRODUCT, Frame, Scope
from .tree import Node

Locals: TypeAlias = Mapping[str, Value]
"""The arguments of the def that is being expanded."""
Read: TypeAlias = Callable[[Node, Locals], Value]
LONGEST_MATRIX_NAME = 63
FOREIGN_ATTRIBUTES = {
    **dict.fromkeys(("nonneg", "nonnegative", "positive"), "write its sign as a constraint, as in x >= 0"),
    **dict.fromkeys(("psd", "semidefinite"), "declare it symmetric, with the constraint S >> 0"),
    **dict.fromkeys(("int", "integer", "binary", "boolean"), "cvxlite solves continuous problems only"),
}


class Names:
    def __init__(self, scope: Scope, shapes: dict[str, Shape], read: Read) -> None:
        """`shapes` has those that were left open and are settled by now. This pass may add to it."""
        self.scope, self.declared, self.shapes, self.read = scope, scope.declarations, shapes, read
        self.clues, self.known = Clues(), Known()
        self.resolved: dict[str, Value] = {}
        self.undeclared: list[str] = []
        self._unfinished: set[str] = set()
        self._open_uses: Counter[str] = Counter()

    def is_known(self, name: str) -> bool:
        return name in self.declared.names or name in self.scope.values or name == "inf"

    def lookup(self, name: str, local: Locals) -> Value:
        if name in local:
            return local[name]
        if name not in self.resolved and not self.is_known(name) and (split := self._split(name, local)):
            matrix, variable = self.lookup(split[0], local), self.lookup(split[1], local)
            return self.clues.multiplied(matrix, "*", self.after(matrix, split[1], variable, local))
        if isinstance(value := self.resolve(name), Open):
            self._open_uses[name] += 1
        return value

    def after(self, left: Value, name: str, value: Value, local: Locals) -> Value:
        """The name's value in left*name. If that is a variable's first use and fixes its length, no pass is lost."""
        is_first_use = isinstance(value, Open) and name not in local and self._open_uses[name] == 1
        if not (is_first_use and value.name == name and (shape := shape_after(left))):
            return value
        self.shapes[name] = shape
        del self.clues.seen[name]
        self.resolved[name] = self._variable(name)
        return self.resolved[name]

    def resolve(self, name: str) -> Value:
        if name not in self.resolved:
            if name in self._unfinished:
                raise Error(f"{name} is defined in terms of itself")
            self._unfinished.add(name)
            self.resolved[name] = self._value(name)
            self._unfinished.remove(name)
        return self.resolved[name]

    def _value(self, name: str) -> Value:
        if self.scope.is_data(name):
            data = self.scope.data(name)
            return self.scope.columns(name, data, None) if isinstance(data, Frame) else self.scope.leaf(name, data)
        if name not in self.declared.names:
            return Constant(np.inf) if name == "inf" else self._undeclared(name)
        kind, item = self.declared.names[name]
        if kind == "var":
            return self._variable(name)
        value = self.read(item.parts[1], {})
        if isinstance(value, Open):
            return value
        if kind == "let":
            return Row(Alias(value.vector, name)) if isinstance(value, Row) else Alias(value, name)
        return self.scope.leaf(name, as_data(self.known.value(value, f"the default of {name}"), name))

    def _split(self, name: str, local: Locals) -> tuple[str, str] | None:
        def is_matrix(word: str) -> bool:
            value = self.lookup(word, local) if word in local or self.is_known(word) else None
            return isinstance(value, Expr) and value.is_constant and value.ndim == 2

        def is_variable(word: str) -> bool:
            one_letter = len(word) == 1 and word.isalpha() and not self.is_known(word)
            return word in local or one_letter or self.declared.names.get(word, ("",))[0] == "var"

        cuts = range(1, min(len(name), LONGEST_MATRIX_NAME + 1))
        splits = [(name[:cut], name[cut:]) for cut in cuts if is_variable(name[cut:]) and is_matrix(name[:cut])]
        if len(splits) > 1:
            raise Error(f"{name} could be {' or '.join(map('*'.join, splits))}: write the *")
        if not splits and LOOKS_LIKE_A_PRODUCT.fullmatch(name):
            cause = f"{name[1]} is not a variable" if is_matrix(name[0]) else f"{name[0]} is not a bound matrix"
            raise Error(f"{name} is not a name, and does not split into {name[0]}*{name[1]} because {cause}")
        return splits[0] if splits else None

    def _undeclared(self, name: str) -> Value:
        if self.declared.of_kind("var"):
            how = f" Bind it (--data, --set or {name}= in Python), or declare it with var or param."
            raise Error(f"{name} is neither bound nor declared.{self.scope.suggestion(name) or how}")
        if self.undeclared:
            words = [word for word in (*self.undeclared, name) if word[1:] or word in FOREIGN_NAMES]
            hints = "".join(dict.fromkeys(map(self.scope.suggestion, words)))
            raise Error(
                f"both {self.undeclared[0]} and {name} are unbound, but a model without var has one variable:"
                f" bind the data, or declare the variables with var.{hints}"
            )
        self.undeclared.append(name)
        return self._variable(name)

    def _variable(self, name: str) -> Value:
        sizes = attribute = None
        if name in self.declared.names:
            item = self.declared.names[name][1]
            _, sizes, attribute = item.parts
            if attribute and attribute.word != "symmetric":
                hint = FOREIGN_ATTRIBUTES.get(attribute.word.lower(), "part variables with commas")
                raise item.error(f"a variable can be symmetric, not {attribute.word}; {hint}", attribute)
        if sizes:
            shape = [self.known.number(self.read(size, {}), f"a size of {name}") for size in sizes.parts]
            return Open() if any_open(shape) else Variable(shape, name, bool(attribute))
        if name in self.shapes:
            return Variable(self.shapes[name], name, bool(attribute))
        self.clues.seen[name] = None
        return Open(name)
