"""The table of coefficients that a statistician expects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, stdtr

from ..certificate import plain
from ..errors import Error, did_you_mean
from ..expression import Variable
from ..report.text import printable
from ..result import Result
from . import export
from .inference import Inference, NoTheory, infer

FIELDS = ("estimate", "std_error", "statistic", "p_value")


@dataclass(frozen=True, eq=False)
class Estimates:
    """Floats for a scalar variable, else arrays of its shape. Where the theory fails, the last three are None."""

    estimate: Any
    std_error: Any = None
    statistic: Any = None
    p_value: Any = None


class Summary(Mapping[str, Estimates]):
    """Estimates by variable. `reason` is None, or says why there are no standard errors."""

    def __init__(self, result: Result) -> None:
        if not result.variables:
            raise Error(f"there is no solution to summarise: the status is {result.status}")
        result.problem.check_unchanged()
        self._slots = {slot.name: slot for slot in result.slots}
        self._columns = {"estimate": export.entries(result)}
        self.inference: Inference | None = None
        self.reason: str | None = None
        try:
            self.inference = inference = infer(result)
        except NoTheory as obstacle:
            self.reason = str(obstacle)
            return
        errors = np.sqrt(np.diag(inference.covariance))
        with np.errstate(divide="ignore", invalid="ignore"):
            statistics = self._columns["estimate"] / errors
        below = -np.abs(statistics)
        tails = ndtr(below) if inference.freedom is None else stdtr(inference.freedom, below)
        self._columns |= {"std_error": errors, "statistic": statistics, "p_value": 2 * tails}

    def __getitem__(self, key: str | Variable) -> Estimates:
        name = key.name if isinstance(key, Variable) else key
        if not isinstance(name, str) or name not in self._slots:
            known = ", ".join(self._slots)
            raise Error(f"the summary has no {name}; it has {known}.{did_you_mean(str(name), self._slots)}")
        slot = self._slots[name]
        values = [slot.value(column) for column in self._columns.values()]
        return Estimates(*(value.copy() if slot.shape else float(value) for value in values))

    def __contains__(self, name: object) -> bool:
        return name in self._slots

    def __iter__(self) -> Iterator[str]:
        return iter(self._slots)

    def __len__(self) -> int:
        return len(self._slots)

    def table(self) -> export.Columns:
        return [("name", export.entry_names(self._slots.values())), *self._columns.items()]

    def to_frame(self) -> Any:
        return export.frame(self.table())

    def to_csv(self) -> str:
        return export.csv_text(self.table())

    def to_dict(self) -> dict[str, Any]:
        variables = {name: {field: getattr(self[name], field) for field in FIELDS} for name in self}
        return plain(
            {"family": self.inference and self.inference.family, "reason": self.reason, "variables": variables}
        )

    def _note(self) -> str:
        if (inference := self.inference) is None:
            return printable(f"Estimates alone, since the usual standard errors do not hold: {self.reason}.")
        head = f"Family: {inference.family}. {inference.rows:,} observations;"
        if inference.freedom is None:
            return f"{head} z tests."
        return f"{head} t tests on {inference.freedom:,} degrees of freedom; dispersion {inference.dispersion:.6g}."

    def __str__(self) -> str:
        return f"{export.aligned(self.table(), digits=4)}\n\n{self._note()}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return export.html(self.table(), self._note())
