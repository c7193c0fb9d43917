"""Arrays and data frames, as the columns that the library takes."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hingefit import _core


class Column(NamedTuple):
    name: str
    kind: str
    values: NDArray[Any]  # Floats. A matrix stands for several columns.
    labels: list[str]

    @property
    def width(self) -> int:
        return self.values.shape[1] if self.values.ndim == 2 else 1

    def rows(self, chosen: Any) -> "Column":
        return self._replace(values=self.values[chosen])


def _floats(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    is_usable = values.dtype in (np.float32, np.float64) and values.flags.aligned
    return values if is_usable else values.astype(np.float64)


def _is_gap(value: object) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or value != value


def _objects(name: str, values: NDArray[Any]) -> Column:
    present = np.array([not _is_gap(value) for value in values], dtype=bool)
    numbers = np.full(len(values), np.nan)
    if present.any() and all(hasattr(value, "isoformat") for value in values[present]):
        values = np.where(present, values, np.array(None))
        if hasattr(values[present][0], "year"):
            return _column(name, values.astype("datetime64[us]"))
        numbers[present] = [
            t.hour * 3600 + t.minute * 60 + t.second + t.microsecond / 1e6 for t in values[present]
        ]
        return Column(name, "time", numbers, [])
    if present.any() and not any(isinstance(value, str) for value in values):
        numbers[present] = values[present].astype(np.float64)
        return Column(name, "number", numbers, [])
    labels, numbers[present] = np.unique(values[present].astype(str), return_inverse=True)
    return Column(name, "text", numbers, labels.tolist())


def _column(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind == "M":
        return Column(name, "date", (values - np.datetime64(0, "s")) / np.timedelta64(1, "s"), [])
    if values.dtype.kind == "m":
        return Column(name, "number", values / np.timedelta64(1, "s"), [])
    if values.dtype.kind in "OUST":
        return _objects(name, values.astype(str if values.dtype.kind == "S" else object))
    return Column(name, "number", _floats(values), [])


# pandas has the Arrow interface only where pyarrow is installed.
def _pandas_column(name: str, series: Any) -> Column:
    pandas = sys.modules["pandas"]
    is_category = isinstance(series.dtype, pandas.CategoricalDtype)
    if is_category and pandas.api.types.is_numeric_dtype(series.cat.categories):
        return Column(name, "category", series.astype(np.float64).to_numpy(), [])
    if is_category or pandas.api.types.infer_dtype(series) == "string":
        codes, labels = series.factorize()
        values = np.where(codes < 0, np.nan, codes)
        return Column(name, "category" if is_category else "text", values, [str(label) for label in labels])
    if isinstance(series.dtype, pandas.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    if series.dtype.kind in "biuf" and not isinstance(series.dtype, np.dtype):
        return Column(name, "number", series.to_numpy(np.float64, na_value=np.nan), [])
    return _column(name, series.to_numpy())


def columns_of(table: Any, argument: str = "X") -> list[Column]:
    """Floats are not copied. `y` may have one dimension."""
    if hasattr(table, "tocsr"):
        raise TypeError(f"{argument} is sparse, and dense data is required; use its toarray()")
    if hasattr(table, "iloc") and (table.ndim == 2 or argument != "X"):
        items = table.items() if table.ndim == 2 else [(table.name, table)]
        columns = [_pandas_column(name if isinstance(name, str) else "", series) for name, series in items]
    elif hasattr(table, "__arrow_c_stream__") and not hasattr(table, "iloc"):
        columns = [Column(*column) for column in _core.read_arrow(table.__arrow_c_stream__())]
    else:
        table = np.ma.filled(table.astype(np.float64), np.nan) if np.ma.isMaskedArray(table) else table
        array = np.asarray(table)
        if array.dtype.kind in "US" and not isinstance(table, np.ndarray):
            array = np.asarray(table, dtype=object)
        array = array[:, None] if array.ndim == 1 and argument != "X" else array
        if array.ndim != 2:
            raise ValueError(
                f"{argument} must have two dimensions, not {array.ndim}. Reshape your data with "
                "reshape(-1, 1) if it has a single feature, or reshape(1, -1) if it is a single sample."
            )
        is_numbers = array.dtype.kind in "biufc"
        columns = [_column("", part) for part in ([array] if is_numbers else array.T)]
    if sum(column.width for column in columns) == 0:
        raise ValueError(
            f"{argument} has 0 feature(s) (shape={np.shape(table)}) while a minimum of 1 is required."
        )
    return columns


def names_of(columns: list[Column]) -> list[str] | None:
    return [column.name for column in columns] if all(column.name for column in columns) else None
