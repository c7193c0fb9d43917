#!/usr/bin/env python3
"""Test error and time of `hingefit train` with no options, beside CatBoost, LightGBM and RealMLP.

DATA is a folder with tables/NAME.csv, whose target is the last column; uci/NAME.csv and
uci/NAME.test-rows.txt (0-based rows, a split a line); and raw/penguins.csv and raw/bike-day.csv. It needs
catboost, lightgbm and pytabkit.
"""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics import log_loss

BUILD = Path(__file__).resolve().parents[1] / "build"
HINGEFIT = str(BUILD / "bin/hingefit")
TABLES = ["bank", "churn", "spam", "vehicle", "juice", "wage", "college", "sacramento", "taxis", "mpg"]
UCI = ["yacht", "energy", "wine", "kin8nm", "power"]
# No choice in the recipe was made on these.
UNSEEN = ["diabetes", "breast_cancer", "digits", "penguins", "bike-day"]
RIVALS = ["CatBoost", "LightGBM", "RealMLP"]
ROWS_TO_BAG_REALMLP = 1000

Split = tuple[pd.DataFrame, pd.DataFrame]  # the target is the last column
Result = dict[str, float]


def table_of(name: str, data: Path) -> pd.DataFrame:
    if name == "penguins":
        table = pd.read_csv(data / "raw/penguins.csv").dropna(ignore_index=True)
        return table.assign(sex=table.pop("sex"))
    if name == "bike-day":
        return pd.read_csv(data / "raw/bike-day.csv").drop(
            columns=["instant", "dteday", "casual", "registered"]
        )
    if name in UNSEEN:
        table = getattr(datasets, f"load_{name}")(as_frame=True).frame
        return table if name == "diabetes" else table.assign(target="class " + table["target"].astype(str))
    return pd.read_csv(data / ("uci" if name in UCI else "tables") / f"{name}.csv", keep_default_na=False)


def split_of(name: str, data: Path, index: int) -> Split:
    table = table_of(name, data)
    rows = list(range(4 - index, len(table), 5))
    if name in UCI:
        line = (data / f"uci/{name}.test-rows.txt").read_text().splitlines()[index]
        rows = [int(row) for row in line.replace(",", " ").split()]
    return table.drop(rows), table.loc[rows]


def has_classes(table: pd.DataFrame) -> bool:
    return not pd.api.types.is_numeric_dtype(table.iloc[:, -1])


def timed(work: Callable[[], object]) -> Result:
    def cpu() -> float:
        return sum(
            sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        )

    start, cpu_start = time.perf_counter(), cpu()
    work()
    return {"seconds": time.perf_counter() - start, "cpu": cpu() - cpu_start}


def run_hingefit(command: list[str], split: Split) -> Result:
    program, *options = command
    with tempfile.TemporaryDirectory() as folder:
        train, test, model = (f"{folder}/{name}" for name in ("train.csv", "test.csv", "model"))
        split[0].to_csv(train, index=False)
        split[1].to_csv(test, index=False)
        training = [program, "train", train, "--output", model, *options]
        times = timed(lambda: subprocess.run(training, check=True, capture_output=True))
        interval = [] if has_classes(split[0]) else ["--interval", "0.9"]
        evaluating = [program, "evaluate", model, test, "--json", *interval]
        scores = json.loads(subprocess.run(evaluating, check=True, capture_output=True).stdout)
    return times | {
        "error": scores.get("log_loss") or scores["rmse"],
        "coverage": scores.get("coverage", np.nan),
    }


def make_rival(name: str, train: pd.DataFrame, threads: int) -> Any:
    kind = "Classifier" if has_classes(train) else "Regressor"
    if name == "CatBoost":
        import catboost

        categories = list(train.iloc[:, :-1].select_dtypes("category").columns)
        return getattr(catboost, f"CatBoost{kind}")(
            cat_features=categories, thread_count=threads, verbose=0, allow_writing_files=False
        )
    import pytabkit

    options: dict[str, Any] = {"device": "cpu", "n_threads": threads, "random_state": 0, "n_cv": 8}
    if kind == "Classifier":
        options["val_metric_name"] = "cross_entropy"
    if name == "LightGBM":
        return getattr(pytabkit, f"LGBM_TD_{kind}")(**options)
    if len(train) >= ROWS_TO_BAG_REALMLP:
        options["n_cv"] = 1
    return getattr(pytabkit, f"RealMLP_TD_{kind}")(**options, use_ls=False)


def run_rival(name: str, split: Split, threads: int) -> Result:
    whole = pd.concat(split, ignore_index=True)
    whole.columns = [f"column{i}" for i in range(whole.shape[1])]
    whole = whole.astype({column: "category" for column in whole.select_dtypes(exclude="number")})
    train, test = whole[: len(split[0])], whole[len(split[0]) :]
    rival = make_rival(name, train, threads)
    times = timed(lambda: rival.fit(train.iloc[:, :-1], train.iloc[:, -1].to_numpy()))
    inputs, truth = test.iloc[:, :-1], test.iloc[:, -1].to_numpy()
    if has_classes(train):
        return times | {"error": log_loss(truth, rival.predict_proba(inputs), labels=rival.classes_)}
    return times | {"error": float(np.sqrt(np.mean((rival.predict(inputs) - truth) ** 2)))}


def mean_result(who: str, name: str, args: argparse.Namespace) -> Result:
    results = []
    for index in range(args.splits):
        split = split_of(name, args.data, index)
        if who == "hingefit":
            results.append(run_hingefit(args.hingefit.split(), split))
            continue
        kept = args.cache / f"{who}-{name}-{index}.json"
        if not kept.exists():
            kept.write_text(json.dumps(run_rival(who, split, args.threads)))
        results.append(json.loads(kept.read_text()))
    return pd.DataFrame(results).mean().to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--hingefit", default=HINGEFIT, help="and any options for train")
    parser.add_argument("--sets", type=lambda text: text.split(","), default=TABLES + UCI + UNSEEN)
    parser.add_argument("--splits", type=int, default=3, choices=range(1, 6))
    parser.add_argument("--threads", type=int, default=2, help="for the rivals")
    parser.add_argument("--cache", type=Path, default=BUILD / "rivals", help="keeps the rivals' results")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")

    print(f"| set | rows | hingefit | {' | '.join(RIVALS)} | ratio | 90% interval holds |\n{'|---' * 8}|")
    ratios, speeds = {}, []
    for name in args.sets:
        own, *rivals = results = [mean_result(who, name, args) for who in ["hingefit", *RIVALS]]
        ratios[name] = own["error"] / min(rival["error"] for rival in rivals)
        speeds.append(own["seconds"] / rivals[0]["seconds"])
        cells = [name, str(len(split_of(name, args.data, 0)[0]))]
        shape = "#.4g" if own["error"] < 1000 else ".0f"
        cells += [f"{result['error']:{shape}} ({result['cpu']:.1f})" for result in results]
        cells += [f"{ratios[name]:.2f}", "" if np.isnan(own["coverage"]) else f"{own['coverage']:.1%}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    for label, names in ("all", args.sets), ("unseen", [name for name in args.sets if name in UNSEEN]):
        if names:
            print(f"\nRatio on {label}: {statistics.geometric_mean(ratios[name] for name in names):.3f}")
    print(f"\nTime on the clock, over CatBoost's: {statistics.geometric_mean(speeds):.2f}")


if __name__ == "__main__":
    main()
