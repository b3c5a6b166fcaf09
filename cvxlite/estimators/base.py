"""What both estimators share: parameters by the model's own names, input checks, and one fit."""

import re
import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, _safe_indexing, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..analysis.observations import find_observations
from ..analysis.trees import function_name
from ..atoms import FUNCTIONS
from ..build import parse
from ..certificate import Certificate
from ..data import is_frame
from ..errors import Error, did_you_mean
from ..form.form import Point
from ..language.scope import LOOKS_LIKE_A_PRODUCT
from ..plugins import load_function
from ..problem import DEFAULT_TOL
from ..solvers.arrays import Array
from .predictors import General, Linear, linear_predictor
from .weights import with_sample_weights

OWN_PARAMETERS = ("model", "loss", "backend", "tol", "time_limit")
SPARSE_FORMATS = ("csr", "csc")


class InputError(Error, ValueError):
    """scikit-learn expects a ValueError, and cvxlite's users an Error."""


@dataclass(frozen=True, eq=False)
class Fit:
    predictor: Linear | General
    loss: str
    """The function that sums over the rows, if the model has one."""
    variables: Point
    certificate: Certificate
    status: str
    iterations: int


class ModelEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        model: str,
        *,
        loss: str | None = None,
        backend: str | None = None,
        tol: float = DEFAULT_TOL,
        time_limit: float | None = None,
        **values: Any,
    ) -> None:
        self.model, self.loss, self.backend, self.tol, self.time_limit = model, loss, backend, tol, time_limit
        self._values = values

    def __getattr__(self, name: str) -> Any:
        """The model's parameters read as attributes, but scikit-learn allows only declared ones to be stored so."""
        values = vars(self).get("_values", {})
        return values[name] if name in values else object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_values", ()):
            self._values = self._values | {name: value}
        else:
            super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OWN_PARAMETERS} | self._values

    def set_params(self, **params: Any) -> Self:
        """Any name in the model can be set, whether or not the constructor was given it."""
        for name in params.keys() & OWN_PARAMETERS:
            setattr(self, name, params[name])
        self._check_names([name for name in params if name not in self.get_params()])
        self._values = self._values | {name: value for name, value in params.items() if name not in OWN_PARAMETERS}
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _words(self) -> set[str]:
        """The names in the model and in its chosen loss."""
        return set(re.findall(r"[^\W\d]\w*", re.sub("#.*", "", f"{self.model}\n{self.loss or ''}")))

    def _check_names(self, names: Sequence[str]) -> None:
        """A misspelt name would make a grid search vary nothing."""
        if not names:
            return
        known = self._words()
        if "loss" in known:
            load_function(str(self.loss))
            known.update(name for f in FUNCTIONS.values() if f.group == "loss" for name in f.signature.parameters)
        for name in names:
            if name in ("X", "y") or hasattr(type(self), name):
                raise InputError(f"{name} cannot be a parameter of an estimator")
            if name not in known and name not in {word[0] for word in known if LOOKS_LIKE_A_PRODUCT.fullmatch(word)}:
                raise InputError(f"the model has no parameter {name}.{did_you_mean(name, [*known, *OWN_PARAMETERS])}")

    def _features(self, X: Any, reset: bool, keep_table: bool) -> Any:
        """A table with named columns stays one, so that the model can read them by name and code its text."""
        if keep_table and is_frame(X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if hasattr(self, "feature_names_in_") and all(isinstance(name, str) for name in X.columns):
                return X
        return validate_data(self, X, reset=reset, accept_sparse=SPARSE_FORMATS, dtype=np.float64)

    def _training_data(self, X: Any, y: Any, sample_weight: Any, dtype: Any) -> tuple[Any, Any, Array | None]:
        """Checked, and without the rows of weight zero."""
        if not isinstance(self.model, str):
            raise InputError(f"model must be text in the .cvx language, not a {type(self.model).__name__}")
        self._check_names(list(self._values))
        if "y" not in self._words():
            raise InputError("an estimator gives the model its data under the names X and y, but the model has no y")
        if self.loss is not None and not re.search(r"\bloss\b", self.model):
            raise InputError(f"loss={self.loss!r} has no effect, since the model does not call loss(u, y)")
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        X = self._features(X, reset=True, keep_table=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
        check_consistent_length(X, y)
        if sample_weight is None:
            return X, y, None
        given = np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight
        weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight", ensure_non_negative=True)
        if weights.shape != y.shape:
            raise InputError(f"sample_weight has shape {weights.shape}, but y has shape {y.shape}")
        if not weights.any():
            raise InputError("sample_weight must hold at least one non-zero weight")
        kept = np.flatnonzero(weights)
        return (X, y, weights) if len(kept) == len(y) else (_safe_indexing(X, kept), y[kept], weights[kept])

    def _fit(self, X: Any, y: Array, weights: Array | None, **defaults: Any) -> Fit:
        if len(y) < 2:
            raise InputError("a fit needs at least two rows, but has 1 sample")
        values = defaults | self._values | {"X": X, "y": y}
        if self.loss is not None:
            values["loss"] = self.loss
        problem = parse(self.model, **values)
        weighted = problem if weights is None else with_sample_weights(problem, weights)
        result = weighted.solve(self.backend, tol=self.tol, time_limit=self.time_limit)
        if result.status in ("infeasible", "unbounded", "not_attained") or not result.variables:
            exists = result.certificate.exists
            raise InputError(f"the fit is {result.status.replace('_', ' ')}: {exists.reason} {exists.advice}".strip())
        if result.status != "optimal":
            warnings.warn(f"the fit ended with status {result.status}", ConvergenceWarning, stacklevel=3)
        features = tuple(self.feature_names_in_) if is_frame(X) else None
        predictor = linear_predictor(problem, result, features) or General(
            self.model, deepcopy(values), result.variables
        )
        try:
            loss = function_name(find_observations(problem.model, problem.binding.evaluator).losses[0].node)
        except Error:
            loss = ""  # A hard-margin separator predicts without one.
        return Fit(predictor, loss, result.variables, result.certificate, result.status, result.iterations)

    def _keep(self, fits: Sequence[Fit]) -> Self:
        """Of several fits, the certificate and the status are those of the one that proves least."""
        self._fits = tuple(fits)
        weakest = min(fits, key=lambda fit: (fit.status == "optimal", fit.certificate.unique.verdict == "yes"))
        self.certificate_, self.status_ = weakest.certificate, weakest.status
        self.certificates_ = [fit.certificate for fit in fits]
        stacked = {name: np.stack([fit.variables[name] for fit in fits]) for name in fits[0].variables}
        self.variables_ = stacked if len(fits) > 1 else fits[0].variables
        return self

    def _linear(self) -> list[Linear]:
        check_is_fitted(self)
        linear = [fit.predictor for fit in self._fits if isinstance(fit.predictor, Linear)]
        if len(linear) < len(self._fits):
            raise AttributeError("the prediction is not X times coefficients plus an intercept: read variables_")
        return linear

    def _predictions(self, X: Any) -> list[Array]:
        check_is_fitted(self)
        X = self._features(X, reset=False, keep_table=all(isinstance(fit.predictor, General) for fit in self._fits))
        return [fit.predictor(X) for fit in self._fits]
