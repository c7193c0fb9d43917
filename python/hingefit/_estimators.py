"""Estimators in scikit-learn's style."""

import os
import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hingefit import _core
from hingefit._messages import ProgressLine
from hingefit._sklearn import (
    BaseEstimator,
    ClassifierMixin,
    DataConversionWarning,
    NotFittedError,
    RegressorMixin,
)
from hingefit._tables import Column, columns_of, names_of

Doubles = NDArray[np.float64]
FilePath = str | os.PathLike[str]
Settings = dict[str, Any]
Self = TypeVar("Self", bound="Estimator")

_COLUMN_LISTS = ("categorical", "numeric", "ignore")
_STEP_ROWS = 64


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else [value] if np.isscalar(value) else list(value)


def _column_choices(value: Any) -> list[str]:
    """The library counts columns from 1."""
    return [column if isinstance(column, str) else str(column + 1) for column in _as_list(value)]


def _encoding(value: Any) -> Any:
    if isinstance(value, dict):
        return value | {"columns": _column_choices(value.get("columns"))}
    return [_encoding(item) for item in value] if isinstance(value, list | tuple) else value


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):
    """Each setting is the command line's option of that name. What is None, the preset chooses."""

    preset: str = "auto"
    effort: str = "normal"
    hidden: Sequence[int] | None = None
    activation: str | None = None
    encoding: str | Settings | Sequence[str | Settings] | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    schedule: str | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    parameter_groups: Sequence[Settings] | None = None
    dropout: float | None = None
    batch_size: int | None = None
    epochs: int | None = None
    models: int | None = None
    held_out: float | None = None
    patience: int | None = None
    split: str = "random"
    scaling: bool = True
    categorical: Sequence[str | int] | None = None
    numeric: Sequence[str | int] | None = None
    ignore: Sequence[str | int] | None = None
    missing: Sequence[str | float] | None = None
    device: str = "auto"
    precision: str = "fp32"
    threads: int | None = None
    random_state: int | np.random.RandomState | None = 0
    verbose: bool | None = None

    def _targets(self, y: Any, classes: ArrayLike | None) -> list[Column]:
        raise NotImplementedError

    def _adopt(self, model: _core.Model) -> None:
        self._model = model

    def _settings(self) -> Settings:
        others = (*_COLUMN_LISTS, "missing", "verbose")
        settings = {
            field.name: getattr(self, field.name) for field in fields(self) if field.name not in others
        }
        settings["task"] = "classification" if isinstance(self, Classifier) else "regression"
        settings["encoding"] = _encoding(self.encoding)
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = (self.random_state or np.random).randint(2**31)
        return settings

    def _labelled(
        self, inputs: list[Column], targets: list[Column], weights: ArrayLike | None
    ) -> tuple[list[Column], Settings]:
        rows, first = len(inputs[0].values), sum(column.width for column in inputs)
        if rows == 0 or len(targets[0].values) != rows:
            raise ValueError(
                f"X has {rows} rows, and y has {len(targets[0].values)}; they need the same, and some"
            )
        end = first + sum(column.width for column in targets)
        reading: Settings = {"targets": _column_choices(range(first, end))}
        if weights is not None:
            weights = np.asarray(weights, dtype=np.float64)
            if weights.shape != (rows,):
                raise ValueError(f"sample_weight has the shape {weights.shape}, and there are {rows} rows")
            if not weights.any():
                raise ValueError("sample_weight must have a weight that is not zero")
            targets = [*targets, Column("sample_weight", "number", weights, [])]
            reading["weights"] = str(end + 1)
        # Columns are matched by name only if X has names.
        is_named = names_of(inputs) is not None
        return inputs + [
            column._replace(name=(column.name or "y") if is_named else "") for column in targets
        ], reading

    def _train(self, inputs: list[Column], table: list[Column], reading: Settings, **settings: Any) -> None:
        reading |= {name: _column_choices(getattr(self, name)) for name in _COLUMN_LISTS}
        reading["missing"] = [str(value) for value in _as_list(self.missing)]
        line = ProgressLine(self.verbose)
        try:
            model, self.report_ = _core.fit(
                table, reading, self._settings() | settings, line if line.is_on else None
            )
        finally:
            line.write("")
        self._trainer: _core.Trainer | None = None
        self.n_features_in_ = sum(column.width for column in inputs)
        self.__dict__.pop("feature_names_in_", None)
        if names := names_of(inputs):
            self.feature_names_in_ = np.array(names, dtype=object)
        self._adopt(model)
        self._takes_rows = len(model.inputs) == self.n_features_in_

    def fit(self: Self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """X is an array, or a pandas, Polars or Arrow table. NaN is a missing value."""
        inputs = columns_of(X)
        self.__dict__.pop("_model", None)
        self._train(inputs, *self._labelled(inputs, self._targets(y, None), sample_weight))
        return self

    def _learn(self, X: Any, y: Any, sample_weight: ArrayLike | None, classes: ArrayLike | None) -> None:
        inputs = self._inputs(X) if self.__sklearn_is_fitted__() else columns_of(X)
        table, reading = self._labelled(inputs, self._targets(y, classes), sample_weight)
        if not self.__sklearn_is_fitted__():
            self._train(
                inputs,
                self._with_every_class(table, len(inputs)),
                dict(reading),
                preset="plain",
                effort="normal",
                epochs=0,
            )
        if self._trainer is None:
            self._trainer = _core.Trainer(self._model, self._settings())
        step = self.batch_size or _STEP_ROWS
        for first in range(0, len(table[0].values), step):
            self._trainer.step([column.rows(slice(first, first + step)) for column in table], reading)
        self._adopt(self._trainer.model())

    def _with_every_class(self, table: list[Column], target: int) -> list[Column]:
        return table

    def _fitted(self) -> _core.Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        return self._model

    def _inputs(self, X: Any) -> list[Column]:
        self._fitted()
        columns = columns_of(X)
        width, names = sum(column.width for column in columns), getattr(self, "feature_names_in_", None)
        if names is not None and names_of(columns):
            return columns
        if width != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if names is None:
            return columns
        parts = [
            column._replace(values=values) for column in columns for values in np.atleast_2d(column.values.T)
        ]
        return [column._replace(name=name) for column, name in zip(parts, names)]

    def _compute(self) -> Settings:
        return {"device": self.device, "threads": self.threads}

    def _predict(self, X: Any, coverage: float | None = None) -> tuple[Doubles, Doubles, Doubles]:
        return self._fitted().predict(self._inputs(X), self._compute(), coverage)

    def jacobian(self, X: Any) -> Doubles:
        """Derivatives of the predictions or probabilities by the inputs in use, as [row, output, input]."""
        return self._fitted().jacobian(self._inputs(X), self._compute())

    def save(self, path: FilePath) -> None:
        """Writes the file that the command line and the C++ library read."""
        self._fitted().save(path)

    def export_onnx(self, path: FilePath) -> None:
        Path(path).write_bytes(self._fitted().to_onnx())

    def export_c(self, path: FilePath, name: str = "model") -> None:
        Path(path).write_text(self._fitted().to_c(name))

    def plot(self) -> str:
        """An SVG picture of each input's effect, and of the loss curves."""
        return self._fitted().plot()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if self.__sklearn_is_fitted__():
            return {"text/plain": repr(self), "image/svg+xml": self.plot()}
        return {"text/plain": repr(self)}

    _repr_html_ = None  # A notebook would prefer scikit-learn's diagram to the plot.

    def __getstate__(self) -> Settings:
        return vars(self) | {"_trainer": None} if "_trainer" in vars(self) else vars(self).copy()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.multi_output = isinstance(self, Regressor)
        return tags

    def _require_targets(self, y: Any) -> None:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")


@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, Estimator):
    """Predicts one or several numbers. With no settings, it finds a good ensemble of networks."""

    loss: str | None = None
    huber_delta: float | None = None
    quantiles: Sequence[float] | None = None
    output_activation: str | None = None

    def _targets(self, y: Any, classes: ArrayLike | None) -> list[Column]:
        self._require_targets(y)
        targets = columns_of(y, "y")
        if not all(column.kind == "number" and np.isfinite(column.values).all() for column in targets):
            raise ValueError("Input y contains NaN, infinity or what is not a number")
        return targets

    def partial_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> "Regressor":
        """One pass over these rows. Unless it is fitted, the first rows set the scales and labels."""
        self._learn(X, y, sample_weight, None)
        return self

    def predict(self, X: Any) -> Doubles:
        try:
            values = self._model.predict_few(X, np.empty) if self._takes_rows else None
        except AttributeError:
            values = None
        return _squeezed(self._predict(X)[0]) if values is None else values

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Doubles, Doubles]:
        """Lower and upper bounds, which hold this share of the targets."""
        _, lower, upper = self._predict(X, coverage)
        return _squeezed(lower), _squeezed(upper)


def _squeezed(values: Doubles) -> Doubles:
    return values[:, 0] if values.shape[1] == 1 else values


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Estimator):
    """Predicts a class. With no settings, it finds a good ensemble of networks."""

    def _targets(self, y: Any, classes: ArrayLike | None) -> list[Column]:
        self._require_targets(y)
        name, labels = getattr(y, "name", ""), np.asarray(y)
        if labels.ndim == 2 and labels.shape[1] == 1:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected",
                DataConversionWarning,
                stacklevel=3,
            )
            labels = labels[:, 0]
        if labels.ndim != 1:
            raise ValueError(f"y must have one dimension, and has the shape {labels.shape}")
        column = columns_of(labels, "y")[0]
        if not np.isfinite(column.values).all():
            raise ValueError("Input y contains NaN or infinity")
        if (column.values % 1).any():
            raise ValueError("Unknown label type: y is continuous; use Regressor")
        if not self.__sklearn_is_fitted__():
            self.classes_ = np.unique(labels if classes is None else classes)
        if not np.isin(labels, self.classes_).all():
            raise ValueError(f"y has a class that is not among {self.classes_}")
        spellings = self._spellings()
        indices = np.searchsorted(self.classes_, labels).astype(np.float64)
        return [Column(name if isinstance(name, str) else "", "category", indices, spellings)]

    def _spellings(self) -> list[str]:
        return [str(int(label) if isinstance(label, float) else label) for label in self.classes_.tolist()]

    def _with_every_class(self, table: list[Column], target: int) -> list[Column]:
        rows = len(table[0].values)
        absent = np.setdiff1d(np.arange(len(self.classes_)), table[target].values)
        table = [column.rows(np.arange(rows + len(absent)) % rows) for column in table]
        table[target].values[rows:] = absent
        return table

    def _adopt(self, model: _core.Model) -> None:
        super()._adopt(model)
        # A class whose rows all have no weight is not among the model's.
        places = {unicodedata.normalize("NFC", label): i for i, label in enumerate(self._spellings())}
        self._places = [places[label] for label in model.targets[0][2]]

    def partial_fit(
        self, X: Any, y: Any, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> "Classifier":
        """As the Regressor's. The first call needs the `classes`, unless its rows have them all."""
        self._learn(X, y, sample_weight, classes)
        return self

    def predict_proba(self, X: Any) -> Doubles:
        """A column for each of `classes_`."""
        values = (
            self._fitted().predict_few(X, np.empty)
            if self.__sklearn_is_fitted__() and self._takes_rows
            else None
        )
        return self._by_class(self._predict(X)[0] if values is None else values)

    def _by_class(self, values: Doubles) -> Doubles:
        ordered = np.zeros((len(values), len(self.classes_), *values.shape[2:]))
        ordered[:, self._places] = values
        return ordered

    def jacobian(self, X: Any) -> Doubles:
        return self._by_class(super().jacobian(X))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def load(path: FilePath) -> Regressor | Classifier:
    """Opens a model file, whichever part of hingefit saved it."""
    os.stat(path)  # For Python's own exceptions.
    model = _core.Model.load(path)
    estimator = Regressor() if model.task == "regression" else Classifier()
    if isinstance(estimator, Classifier):
        labels = model.targets[0][2]
        are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels)
        estimator.classes_ = np.unique([int(label) for label in labels] if are_whole else labels)
    estimator._adopt(model)
    estimator._trainer, estimator._takes_rows = None, True
    estimator.n_features_in_ = len(model.inputs)
    estimator.feature_names_in_ = np.array([name for name, _, _ in model.inputs], dtype=object)
    return estimator
