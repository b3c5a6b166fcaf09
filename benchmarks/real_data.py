"""Real data sets that scikit-learn, statsmodels and faraway bundle. Features are standardised; nothing is fetched."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from cvxlite.solvers.arrays import Array

from .storage import Data

Loaders = Mapping[str, Callable[[], tuple[Array, ...]]]


def _standardised(features: Any) -> Array:
    features = np.asarray(features, dtype=float)
    features = features[:, features.std(axis=0) > 0]
    return (features - features.mean(axis=0)) / features.std(axis=0)


def _scikit_learn(name: str) -> tuple[Array, Array]:
    features, target = getattr(import_module("sklearn.datasets"), f"load_{name}")(return_X_y=True)
    return _standardised(features), target


def _frame(name: str) -> Any:
    return import_module(f"statsmodels.datasets.{name}").load_pandas().data


def _split(frame: Any, target: str) -> tuple[Array, Array]:
    return _standardised(frame.drop(columns=target)), frame[target].to_numpy(float)


def _centred(features: Array, target: Array) -> tuple[Array, Array]:
    return features, target - target.mean()


def _signed(features: Array, target: Array, threshold: float = 0) -> tuple[Array, Array]:
    return features, np.where(target > threshold, 1.0, -1.0)


def _with_ones(features: Array, target: Array) -> tuple[Array, Array]:
    return np.column_stack([np.ones(len(target)), features]), target


def _photograph() -> tuple[Array]:
    return (import_module("sklearn.datasets").load_sample_image("china.jpg")[::4, ::4].mean(axis=2),)


REGRESSIONS: Loaders = {
    "diabetes": lambda: _centred(*_scikit_learn("diabetes")),
    "meatspec": lambda: _centred(*_split(import_module("faraway.datasets.meatspec").load(), "fat")),
    "randhie": lambda: _centred(*_split(_frame("randhie"), "mdvis")),
}
TWO_CLASSES: Loaders = {
    "breast_cancer": lambda: _signed(*_scikit_learn("breast_cancer")),
    "digits": lambda: _signed(*_scikit_learn("digits"), threshold=4),
    "fair": lambda: _signed(*_split(_frame("fair"), "affairs")),
}
MANY_CLASSES: Loaders = {name: partial(_scikit_learn, name) for name in ("digits", "wine")}
COUNTS: Loaders = {"randhie": lambda: _with_ones(*_split(_frame("randhie"), "mdvis"))}
SERIES: Loaders = {
    "co2": lambda: (_frame("co2")["co2"].dropna().to_numpy(),),
    "sunspots": lambda: (_frame("sunspots")["SUNACTIVITY"].to_numpy(),),
}
IMAGES: Loaders = {"china": _photograph}


def fitted_to(loaders: Loaders, instance: Callable[..., Data]) -> dict[str, Callable[[], Data]]:
    """For `Row.real`. `instance` makes the row's data from a data set's arrays."""
    return {name: lambda load=load: instance(*load()) for name, load in loaders.items()}
