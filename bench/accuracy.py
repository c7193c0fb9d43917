#!/usr/bin/env python3
"""Test error and time of `hingefit train` with no options, beside scikit-learn, as a Markdown table.

DATA is a folder with uci/NAME.csv and uci/NAME.test-rows.txt (0-based rows, a split a line) for the five
regression sets of Hernández-Lobato and Adams, raw/housing.csv, and raw/optdigits.tra and .tes.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# Test RMSE of Gal and Ghahramani's tuned dropout networks on the same five splits.
DROPOUT_NET = {"yacht": 0.628, "energy": 0.503, "wine": 0.617, "kin8nm": 0.0791, "power": 4.045}
HINGEFIT = str(Path(__file__).resolve().parents[1] / "build/bin/hingefit")
SETS = [*DROPOUT_NET, "housing", "optdigits"]

Split = tuple[pd.DataFrame, pd.DataFrame]  # the target is the last column


def splits_of(name: str, data: Path) -> Iterator[Split]:
    if name == "optdigits":
        names = [f"x{i}" for i in range(64)] + ["digit"]
        train, test = (pd.read_csv(data / f"raw/optdigits.{part}", names=names) for part in ("tra", "tes"))
        yield train, test
    elif name == "housing":
        table = pd.read_csv(data / "raw/housing.csv")
        table["value"] = table.pop("median_house_value")
        test = table.sample(frac=0.2, random_state=0)
        yield table.drop(test.index), test
    else:
        table = pd.read_csv(data / f"uci/{name}.csv")
        for line in (data / f"uci/{name}.test-rows.txt").read_text().splitlines():
            rows = [int(row) for row in line.replace(",", " ").split()]
            yield table.drop(rows), table.loc[rows]


def run_hingefit(program: str, split: Split, classifies: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        train, test, model = (f"{folder}/{name}" for name in ("train.csv", "test.csv", "model"))
        split[0].to_csv(train, index=False)
        split[1].to_csv(test, index=False)
        start = time.perf_counter()
        task = ["--task", "classification"] if classifies else []
        subprocess.run([program, "train", train, "--output", model, *task], check=True, capture_output=True)
        seconds = time.perf_counter() - start
        interval = [] if classifies else ["--interval", "0.9"]
        scores = json.loads(subprocess.check_output([program, "evaluate", model, test, "--json", *interval]))
    score = scores["accuracy" if classifies else "rmse"]
    return {"hingefit": score, "hingefit seconds": seconds, "coverage": scores.get("coverage", np.nan)}


def run_rivals(split: Split, classifies: bool) -> dict[str, float]:
    mlp = MLPClassifier if classifies else MLPRegressor
    network = make_pipeline(SimpleImputer(), StandardScaler(), mlp(random_state=0))
    trees = HistGradientBoostingClassifier if classifies else HistGradientBoostingRegressor
    rivals = {
        "MLP": network if classifies else TransformedTargetRegressor(network, transformer=StandardScaler()),
        "trees": trees(max_iter=1000, random_state=0),
    }
    inputs = pd.get_dummies(pd.concat(split).iloc[:, :-1]).to_numpy(float)
    count, truth = len(split[0]), split[1].iloc[:, -1].to_numpy()
    results = {}
    for name, rival in rivals.items():
        start = time.perf_counter()
        rival.fit(inputs[:count], split[0].iloc[:, -1])
        results[f"{name} seconds"] = time.perf_counter() - start
        guesses = rival.predict(inputs[count:])
        results[name] = np.mean(guesses == truth) if classifies else np.sqrt(np.mean((guesses - truth) ** 2))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--hingefit", default=HINGEFIT)
    parser.add_argument("--sets", type=lambda text: text.split(","), default=SETS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    print(
        "| set | training rows | hingefit | MLP | boosted trees | dropout net | ratio | 90% interval holds |"
    )
    print("|---|---|---|---|---|---|---|---|")
    ratios = []
    for name in args.sets:
        classifies, splits = name == "optdigits", list(splits_of(name, args.data))
        runs = [run_hingefit(args.hingefit, s, classifies) | run_rivals(s, classifies) for s in splits]
        mean = pd.DataFrame(runs).mean()
        shape = ".2%" if classifies else "#.4g" if mean["hingefit"] < 1000 else ".0f"
        cells = [
            f"{mean[who]:{shape}} in {mean[f'{who} seconds']:.1f} s" for who in ("hingefit", "MLP", "trees")
        ]
        ratio = mean["hingefit"] / min(mean["MLP"], mean["trees"], DROPOUT_NET.get(name, np.inf))
        ratios += [ratio] if name in DROPOUT_NET else []
        cells += [str(DROPOUT_NET.get(name, ""))]
        cells += ["", ""] if classifies else [f"{ratio:.2f}", f"{mean['coverage']:.1%}"]
        print(f"| {name} | {len(splits[0][0])} | " + " | ".join(cells) + " |", flush=True)
    if ratios:
        print(f"\nGeometric mean of the ratios on the UCI sets: {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
