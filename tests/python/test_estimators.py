import datetime
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import tracemalloc

import hingefit
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

QUICK = {"hidden": [16], "epochs": 40, "models": 2}


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "hingefit", *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def rows():
    X = np.random.default_rng(0).normal(size=(400, 3))
    return X, np.sin(X[:, 0]) + 2 * X[:, 1]


@pytest.fixture
def frame():
    random, count = np.random.default_rng(1), 300
    table = pd.DataFrame(
        {
            "size": np.where(random.random(count) < 0.1, np.nan, random.integers(0, 400, count) / 4),
            "town": random.choice(["Oslo", "bergen", "Ås, by the very long lake", None], count),
            "day": pd.date_range("2020-01-01", periods=count),
            "rooms": random.integers(1, 6, count),
        }
    )
    return table, (table["size"].fillna(0) + 30 * (table["town"] == "Oslo") + table["rooms"]).rename("price")


def unequal_weights(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": "batches and held-out rows are drawn by the row"}


@pytest.mark.filterwarnings("ignore::hingefit.DataWarning")
@parametrize_with_checks(
    [hingefit.Regressor(effort="quick"), hingefit.Classifier(effort="quick")],
    expected_failed_checks=unequal_weights,
    xfail_strict=False,
)
def test_scikit_learn(estimator, check):
    check(estimator)


def test_searches_in_other_processes(rows):
    pipeline = make_pipeline(StandardScaler(), hingefit.Regressor(epochs=40, models=1, threads=1))
    search = GridSearchCV(pipeline, {"regressor__hidden": [[], [16]]}, cv=2, n_jobs=2).fit(*rows)
    assert search.best_params_ == {"regressor__hidden": [16]}
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(rows[0]), search.predict(rows[0]))


def test_gives_the_command_lines_results(frame, tmp_path):
    X, y = frame
    X.assign(price=y).to_csv(tmp_path / "table.csv", index=False)
    command(
        "train",
        tmp_path / "table.csv",
        "--hidden",
        16,
        "--epochs",
        40,
        "--models",
        2,
        "--output",
        tmp_path / "theirs",
    )
    model = hingefit.Regressor(**QUICK).fit(X, y)
    model.save(tmp_path / "ours")
    expected = model.predict(X)
    assert np.array_equal(hingefit.load(tmp_path / "theirs").predict(X), expected)
    printed = command("predict", tmp_path / "ours", tmp_path / "table.csv")
    assert np.array_equal(pd.read_csv(io.StringIO(printed), float_precision="round_trip")["price"], expected)


def test_takes_every_kind_of_table_alike(frame, tmp_path):
    X, y = frame
    arrow = pa.Table.from_pandas(X)
    pyarrow.parquet.write_table(arrow, tmp_path / "table.parquet", row_group_size=70)
    tables = [
        X.convert_dtypes(),
        X.astype({"town": "category"}).assign(day=X["day"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        X.assign(day=X["day"].dt.strftime("%Y-%m-%d")),
        X.assign(day=X["day"].dt.date),
        pl.from_pandas(X),
        pl.from_pandas(X).cast(
            {"town": pl.Categorical, "day": pl.Date, "rooms": pl.UInt8, "size": pl.Decimal(9, 2)}
        ),
        pa.concat_tables([arrow, arrow]).slice(300),
        pa.concat_tables([arrow.slice(0, 13), arrow.slice(13)]),
        pyarrow.parquet.read_table(tmp_path / "table.parquet", read_dictionary=["town"]),
    ]
    model = hingefit.Regressor(**QUICK).fit(X, y)
    expected = model.predict(X)
    assert model.score(X, y) > 0.9
    for table in tables:
        assert np.array_equal(model.predict(table), expected)
        assert np.array_equal(hingefit.Regressor(**QUICK).fit(table, pl.Series(y)).predict(X), expected)
    assert np.array_equal(model.predict(X[X.columns[::-1]].assign(extra=1)), expected)
    lone = pd.DataFrame({"size": [3.0], "town": [None], "day": [datetime.date(2020, 2, 1)], "rooms": [2]})
    assert np.isfinite(model.predict(lone)).all()
    with pytest.raises(TypeError, match="Arrow type"):
        model.predict(pa.table({"size": [[1.0]]}))


def test_leaves_out_identifiers_and_says_so(frame):
    X, y = frame
    X = X.assign(id=range(len(X)), note=[f"note {i}" for i in range(len(X))])
    with pytest.warns(hingefit.DataWarning, match="name it in (categorical|numeric) to use it") as caught:
        model = hingefit.Regressor(**QUICK).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert np.array_equal(model.predict(X.to_numpy()), model.predict(X))
    assert model.jacobian(X).shape == (len(X), 1, 4)


def test_does_not_copy_arrays():
    X = np.asfortranarray(np.random.default_rng(0).random((200_000, 16), dtype=np.float32))
    tracemalloc.start()
    hingefit.Regressor(preset="plain", epochs=1, batch_size=1024).fit(X[::-2], X[::-2, 0]).predict(X)
    assert tracemalloc.get_traced_memory()[1] < X.nbytes / 10
    tracemalloc.stop()


def test_intervals_derivatives_and_exports(rows, tmp_path):
    X, y = rows
    noisy = y + np.random.default_rng(2).normal(0, 0.1, len(y))
    model = hingefit.Regressor(effort="quick").fit(X[:300], noisy[:300])
    lower, upper = model.predict_interval(X[300:], 0.9)
    assert 0.8 <= np.mean((lower <= noisy[300:]) & (noisy[300:] <= upper)) < 1
    assert np.median(model.jacobian(X[:300])[:, 0, 1]) == pytest.approx(2, abs=0.1)
    assert model.predict(X[:2].astype(np.float32)) == pytest.approx(model.predict(X[:99])[:2], abs=1e-5)
    model.export_c(tmp_path / "model.h", "mine")
    model.export_onnx(tmp_path / "model.onnx")
    assert "mine_predict" in (tmp_path / "model.h").read_text()
    assert b"hingefit" in (tmp_path / "model.onnx").read_bytes()
    assert "<svg" in model._repr_mimebundle_()["image/svg+xml"]


def test_weights_decide_between_equal_rows():
    X = np.tile(np.linspace(0, 1, 100), 2)[:, None]
    y, weights = np.repeat([0.0, 1.0], 100), np.repeat([1, 3], 100)
    assert hingefit.Regressor(**QUICK).fit(X, y, weights).predict(X).mean() == pytest.approx(0.75, abs=0.05)


def test_learns_classes_that_come_late(rows, tmp_path):
    X = rows[0][np.argsort(rows[0][:, 0])]
    y = np.array([2, 10, 100])[np.digitize(X[:, 0], [-0.5, 0.5])]
    model = hingefit.Classifier(learning_rate=0.01).partial_fit(X[:100], y[:100], classes=[100, 2, 10])
    for _ in range(40):
        order = np.random.default_rng(0).permutation(len(X))
        model.partial_fit(X[order], y[order])
    assert model.score(X, y) > 0.95
    model.save(tmp_path / "model")
    assert np.array_equal(hingefit.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"learning_rate": -1}, ValueError, "^learning_rate is -1"),
        ({"huber_delta": 1}, ValueError, "^huber_delta needs loss='huber'"),
        ({"activation": "swish"}, ValueError, "activation is 'swish'; it must be one of"),
        ({"epochs": "many"}, TypeError, "epochs cannot be 'many'"),
        ({"encoding": {"kind": "hash-grid", "level": 2}}, TypeError, "no setting 'level'"),
        ({"ignore": ["--loss"]}, ValueError, 'ignore names the column "--loss"'),
        ({"optimizer": "sgd", "learning_rate": 1e6}, FloatingPointError, "try a learning_rate"),
    ],
)
def test_errors_name_pythons_arguments(rows, settings, error, message):
    with pytest.raises(error, match=message):
        hingefit.Regressor(**settings).fit(*rows)


def test_files_fail_as_pythons_do(rows, tmp_path):
    with pytest.raises(FileNotFoundError):
        hingefit.load(tmp_path / "absent")
    with pytest.raises(ValueError, match="test_estimators.py"):
        hingefit.load(__file__)
    with pytest.raises(OSError, match="absent"):
        hingefit.Regressor(**QUICK).fit(*rows).save(tmp_path / "absent" / "model")


def test_other_threads_run_and_can_interrupt(rows, capsys):
    def interrupt():
        while "fit 1 of 1" not in capsys.readouterr().err:
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        hingefit.Regressor(preset="plain", epochs=10**9, verbose=True).fit(*rows)
    signal.signal(signal.SIGINT, previous)
