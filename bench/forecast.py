#!/usr/bin/env python3
"""Error and coverage of `hingefit train`, with no options, on the last fifth of dated series.

DATA is a folder with series/NAME.csv, each a date and a value. The rival is scikit-learn's boosted trees
on the date, its month and its day of the year and week.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import HINGEFIT, run_hingefit
from sklearn.ensemble import HistGradientBoostingRegressor


def error_of_trees(past: pd.DataFrame, later: pd.DataFrame) -> float:
    def inputs(table: pd.DataFrame) -> np.ndarray:
        dates = pd.DatetimeIndex(table.iloc[:, 0])
        return np.column_stack([dates.astype("int64"), dates.month, dates.day_of_year, dates.day_of_week])

    trees = HistGradientBoostingRegressor(random_state=0).fit(inputs(past), past.iloc[:, 1])
    return float(np.sqrt(np.mean((trees.predict(inputs(later)) - later.iloc[:, 1]) ** 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("--hingefit", default=HINGEFIT)
    args = parser.parse_args()

    print("| series | hingefit | boosted trees | 90% interval holds |\n|---|---|---|---|")
    for path in sorted(args.data.glob("series/*.csv")):
        table = pd.read_csv(path)
        past, later = table[: len(table) * 4 // 5], table[len(table) * 4 // 5 :]
        ours = run_hingefit([args.hingefit], (past, later))
        trees = error_of_trees(past, later)
        print(f"| {path.stem} | {ours['error']:.3g} | {trees:.3g} | {ours['coverage']:.0%} |", flush=True)


if __name__ == "__main__":
    main()
