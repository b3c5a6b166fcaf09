"""How an instance of a row is drawn and handed over, and the standard ways to vary that."""

from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np

from .row import Row
from .storage import Data, cast, is_sparse

KNOBS = ("aspect", "rho", "support", "density")
"""These apply to a row whose `data` has a keyword of the same name."""
ROUTES = ("text", "python", "command")
TOY_SCALE = 0.05


def _laid_out(value: Any, order: str) -> Any:
    if is_sparse(value):
        return value.asformat("csr" if order == "C" else "csc")
    return np.asarray(value, order=order) if np.ndim(value) else value


@dataclass(frozen=True)
class Setting:
    seed: int = 0
    scale: float = 1.0
    """Multiplies every dimension."""
    entries: float = 1.0
    """Multiplies the number of entries in the data."""
    aspect: float | None = None
    rho: float | None = None
    support: float | None = None
    density: float | None = None
    penalty: float = 1.0
    order: str | None = None
    """C (CSR, if sparse), F (CSC), or `other`: the one that the row's peers do not prefer."""
    float32: bool = False
    dataset: str | None = None
    route: str = "text"

    def __str__(self) -> str:
        changes = (f"{name}={value}" for name, value in vars(self).items() if value != getattr(Setting, name))
        return " ".join(changes) or "as it is"

    @property
    def knobs(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in KNOBS if getattr(self, name) is not None}

    def toy(self, row: Row) -> "Setting":
        """A small instance with the same array types, on which a peer compiles."""
        return Setting(scale=TOY_SCALE, order=self.order_for(row), float32=self.float32)

    def order_for(self, row: Row) -> str:
        return {None: row.order, "other": "C" if row.order == "F" else "F"}.get(self.order, self.order)

    def applies_to(self, row: Row) -> bool:
        if not self.knobs.keys() <= signature(row.data).parameters.keys():
            return False
        if self.dataset and self.dataset not in row.real:
            return False
        if self.route == "python" and not row.python:
            return False
        if self.route == "command" and (row.path or row.workflow or callable(row.model)):
            return False
        if self.penalty == 1 and self.order != "other":
            return True
        sample = vars(Setting(scale=TOY_SCALE).draw(row))
        has_matrix = any(np.ndim(value) == 2 for value in sample.values())
        return (self.penalty == 1 or "lam" in sample) and (self.order != "other" or has_matrix)

    def draw(self, row: Row) -> Data:
        scale = self.scale * self.entries ** (1 / row.dimensions)
        if self.dataset:
            data = row.real[self.dataset]()
        else:
            data = row.data(np.random.default_rng(self.seed), lambda full: max(2, round(full * scale)), **self.knobs)
        if self.penalty != 1:
            data.lam = data.lam * self.penalty
        data = Data(**{name: _laid_out(value, self.order_for(row)) for name, value in vars(data).items()})
        return cast(data, np.float32) if self.float32 else data

    def _changed(self, scale: float = 1.0, **changes: Any) -> "Setting":
        return replace(self, scale=self.scale * scale, **changes)

    def varied(self, row: Row, variations: "Variations") -> dict[str, "Setting"]:
        """Those of the variations that apply and change something, by label."""
        settings = {label: self._changed(**changes) for label, changes in variations.items()}
        defaults = {name: keyword.default for name, keyword in signature(row.data).parameters.items()}
        new = {label: own for label, own in settings.items() if own.knobs.items().isdisjoint(defaults.items())}
        return {label: setting for label, setting in new.items() if setting.applies_to(row)}


Variations = dict[str, dict[str, Any]]

STABILITY: Variations = {"seed 1": {"seed": 1}, "seed 2": {"seed": 2}, "half": {"scale": 0.5}, "double": {"scale": 2}}
SIZES: Variations = {"entries ÷10": {"entries": 0.1}, "entries ×10": {"entries": 10}}
DATA: Variations = {
    "aspect ×4": {"aspect": 4},
    "aspect ÷4": {"aspect": 0.25},
    "ρ = 0": {"rho": 0.0},
    "ρ = 0.95": {"rho": 0.95},
    "support ×4": {"support": 4},
    "density ×4": {"density": 4},
    "density ÷4": {"density": 0.25},
    "λ ÷10": {"penalty": 0.1},
    "λ ×5": {"penalty": 5},
    "other order": {"order": "other"},
    "float32": {"float32": True},
}
OTHER_ROUTES: Variations = {"Python": {"route": "python"}, "command line": {"route": "command"}}


def real_variations(row: Row) -> Variations:
    return {name: {"dataset": name} for name in row.real}
