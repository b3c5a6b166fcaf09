"""Calls in a script: of built-in functions, of defs, and of the loss that the caller chose."""

from functools import partial
from typing import Any

from ..atoms import FUNCTIONS
from ..atoms.registry import REFUSED
from ..errors import Error, did_you_mean
from ..plugins import load_function
from .inference import Value, any_open
from .names import Locals, Names
from .products import plain
from .syntax import read_script
from .tree import Node


class Calls:
    def __init__(self, names: Names) -> None:
        self.names, self.definitions = names, names.declared.definitions
        self.calls_loss = False
        self._unfinished: set[str] = set()

    def read(self, node: Node, local: Locals) -> Value:
        function, *arguments = node.parts
        args, keywords = [], {}
        for argument in arguments:
            if argument.kind == "keyword":
                if (keyword := argument.parts[0].word) in keywords:
                    raise argument.error(f"{keyword} is given twice")
                keywords[keyword] = self.names.read(argument.parts[1], local)
            elif keywords:
                raise argument.error("an argument without a name cannot follow a named one")
            else:
                args.append(self.names.read(argument, local))
        return self._apply(function.word, args, keywords)

    def _apply(self, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
        if name == "loss" and "loss" in self.names.scope.values:
            self.calls_loss = True
            return self._chosen_loss(self.names.scope.values["loss"], args, keywords)
        if name in self.definitions:
            _, parameters, body = self.definitions[name].parts
            return self._expand(name, [token.word for token in parameters.parts], body, args, keywords)
        return self._built_in("squared" if name == "loss" else name, args, keywords)

    def _built_in(self, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
        load_function(name)
        if name not in FUNCTIONS:
            known = [*FUNCTIONS, *self.definitions]
            for_a_value = f" To multiply, write {name}*(...); to index, {name}[...]."
            hint = for_a_value if self.names.is_known(name) else did_you_mean(name, known)
            raise Error(REFUSED.get(name) or f"there is no function {name}.{hint}")
        entry = FUNCTIONS[name]
        bound = entry.bind(args, keywords)
        if any_open([*args, *keywords.values()]):
            return self.names.clues.called(name, [*bound.args, *bound.kwargs.values()])
        for parameter, given in bound.arguments.items():
            if not entry.takes_expression(parameter):
                convert: Any = partial(self.names.known.number, role=f"{parameter} of {name}")
            else:
                convert = plain
            bound.arguments[parameter] = tuple(map(convert, given)) if isinstance(given, tuple) else convert(given)
        return entry.call(bound)

    def _expand(self, name: str, wanted: list[str], body: Node, args: list[Value], keywords: dict[str, Value]) -> Value:
        if len(args) > len(wanted) or set(keywords) != set(wanted[len(args) :]):
            raise Error(f"{name} takes the arguments ({', '.join(wanted)})")
        if name in self._unfinished:
            raise Error(f"{name} calls itself, and a def cannot be recursive")
        self._unfinished.add(name)
        # The empty name marks an expansion, even that of a def without arguments.
        value = self.names.read(body, {"": None, **dict(zip(wanted, args, strict=False)), **keywords})
        self._unfinished.remove(name)
        return value

    def _chosen_loss(self, choice: Any, args: list[Value], keywords: dict[str, Value]) -> Value:
        """A function's name, whose further arguments (tau, q, trials) are bound by name; or a formula in u and y."""
        if not isinstance(choice, str) or choice == "loss":
            raise Error('loss must be the name of a function, as in loss="huber"')
        if not choice.isidentifier():
            goal, *others = read_script(f"minimize {choice}").parts
            if len(args) != 2 or keywords or others or goal.kind != "goal":
                raise Error("a formula for loss takes the two arguments u and y")
            return self._expand("loss", ["u", "y"], goal.parts[1], args, keywords)
        load_function(choice)
        parameters = FUNCTIONS[choice].signature.parameters if choice in FUNCTIONS else {}
        for parameter in list(parameters.values())[len(args) :]:
            if parameter.default is parameter.empty and parameter.name not in keywords:
                if not self.names.is_known(parameter.name):
                    raise Error(f"the loss {choice} needs {parameter.name}: bind it, as in {parameter.name}=0.5")
                keywords = keywords | {parameter.name: self.names.lookup(parameter.name, {})}
        return self._apply(choice, args, keywords)
