"""What each name in a script stands for: a declaration, the caller's data, or a file's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..data import Table, is_frame, load
from ..data.lazy import LazyTable
from ..errors import Error, did_you_mean
from ..expression import Parameter
from ..expression.values import Data, as_data, pandas_index
from .tree import Node, Token

LOOKS_LIKE_A_PRODUCT = re.compile("[A-Z][a-z]")
FOREIGN_NAMES = {
    "T": " For a transpose, write X'.",
    "I": " For the identity matrix, write eye(n).",
    "end": " The last entry is x[-1], and x[1:] runs to it.",
}


@dataclass
class Declarations:
    """The statements of a script by kind. A name can be used above its declaration."""

    script: Node
    names: dict[str, tuple[str, Node]] = field(default_factory=dict)
    """The kind (data, param, var or let) and the syntax of each."""
    definitions: dict[str, Node] = field(default_factory=dict)
    constraints: list[Node] = field(default_factory=list)
    goal: Node = field(init=False)

    def __post_init__(self) -> None:
        goals = []
        for statement in self.script.parts:
            if statement.kind in ("goal", "find"):
                goals.append(statement)
            elif statement.kind == "constraint":
                self.constraints.append(statement)
            elif statement.kind == "definition":
                self._define(statement)
            else:
                for item in statement.parts:
                    if (name := item.parts[0].word) in self.names:
                        raise item.error(f"{name} is declared twice", item.parts[0])
                    self.names[name] = statement.kind, item
        if len(goals) > 1:
            raise goals[1].error("a model has one goal, and this is a second")
        if not goals:
            raise Error("the model has no goal: write minimize, maximize or find")
        self.goal = goals[0]

    def _define(self, statement: Node) -> None:
        token, parameters = statement.parts[0], [parameter.word for parameter in statement.parts[1].parts]
        if (name := token.word) in self.definitions:
            raise statement.error(f"{name} is defined twice", token)
        if len(set(parameters)) < len(parameters):
            raise statement.error(f"{name} has two parameters of one name", token)
        self.definitions[name] = statement

    def of_kind(self, kind: str) -> list[str]:
        return [name for name, (declared, _) in self.names.items() if declared == kind]


@dataclass(frozen=True, eq=False)
class Frame:
    """A table as the caller bound it."""

    table: Table | LazyTable
    index: Any = None


def prepared(value: Any, name: str) -> Data | Frame:
    if isinstance(value, Data | Frame):
        return value
    if is_frame(value):
        return Frame(Table.from_frame(value, name), pandas_index(value))
    return Frame(value) if isinstance(value, Table) else as_data(value, name)


class Scope:
    """The caller's values, each checked when the model first uses it."""

    def __init__(self, declarations: Declarations, values: dict[str, Any], folder: Path | None) -> None:
        """`values` is updated with the checked data and with that of files, so that neither is read twice."""
        self.declarations, self.values, self.folder = declarations, values, folder
        self.leaves: dict[str, Parameter] = {}
        for name, (kind, item) in declarations.names.items():
            if name in values and kind in ("var", "let"):
                what = "a variable" if kind == "var" else "defined by let"
                raise item.error(f"{name} is {what}, but is also bound as data", item.parts[0])

    def is_data(self, name: str) -> bool:
        return name in self.values or self.declarations.names.get(name, ("",))[0] == "data"

    def data(self, name: str) -> Data | Frame:
        if name not in self.values:
            self.values[name] = self._from_file(name, self.declarations.names[name][1].parts[1])
        self.values[name] = prepared(self.values[name], name)
        return self.values[name]

    def _from_file(self, name: str, file: Token | None) -> Any:
        if file is None:
            raise Error(f"the data {name} is declared, but nothing is bound to it.{did_you_mean(name, self.values)}")
        # Joining paths would fold the // by which a URL is known and refused.
        content = load(path if "://" in (path := file.word[1:-1]) else (self.folder or Path()) / path)
        if not isinstance(content, Mapping):
            return content
        if name not in content and len(content) != 1:
            raise Error(f"{file.word} holds {', '.join(content)}, but no array named {name}")
        return content[name] if name in content else next(iter(content.values()))

    def leaf(self, name: str, data: Data) -> Parameter:
        if name not in self.leaves:
            self.leaves[name] = Parameter(data, name)
        return self.leaves[name]

    def columns(self, name: str, frame: Frame, columns: tuple[str, ...] | None, as_matrix: bool = True) -> Parameter:
        """The whole table, some columns as a matrix, or one as a vector."""
        quoted = ", ".join(f'"{column}"' for column in columns or ())
        text = name if columns is None else f"{name}[{quoted}]" if as_matrix else f"{name}.{columns[0]}"
        if text not in self.leaves:
            matrix, labels = frame.table.design(columns)
            value = matrix if as_matrix or len(labels) > 1 else matrix[:, 0]
            self.leaf(text, as_data(value, text, labels, frame.index))
        return self.leaves[text]

    def suggestion(self, name: str) -> str:
        return FOREIGN_NAMES.get(name) or did_you_mean(name, [*self.values, *self.declarations.names, "inf"])

    def check_unused(self) -> None:
        """A misspelt keyword would otherwise leave a param at its default, unnoticed."""
        defaults = [name for name in self.declarations.of_kind("param") if name not in self.values]
        for name, value in self.values.items() if defaults else ():
            unused = isinstance(value, int | float) and name not in self.declarations.names
            if unused and (nearest := did_you_mean(name, defaults)):
                raise Error(f"{name} is bound, but the model does not use it.{nearest}")
