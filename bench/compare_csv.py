#!/usr/bin/env python3
"""Times CSV reading beside pandas and Arrow, and prints a Markdown table."""

import argparse
import statistics
import subprocess
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

DEFAULT_PROGRAM = Path(__file__).resolve().parents[1] / "build/bench/read_csv_benchmark"
ROUNDS = 5


def tables(rows: int) -> Iterator[tuple[str, pd.DataFrame, int]]:
    """Gives each table's description, its rows, and how many times to write them."""
    rng = np.random.default_rng(0)
    floats = pd.DataFrame(rng.normal(size=(rows, 17)).astype("f4")).add_prefix("x")
    yield "17 floats", floats, 1
    yield "17 floats, ten times the rows", floats, 10
    yield "785 small integers", pd.DataFrame(rng.integers(0, 256, (rows // 40, 785))).add_prefix("x"), 5
    mixed = floats.iloc[:, :10].copy()
    mixed.insert(0, "kind", rng.choice(["alpha", "beta", "gamma"], rows))
    mixed.insert(0, "when", pd.to_datetime(rng.integers(15 * 10**8, 17 * 10**8, rows), unit="s"))
    yield "a timestamp, a label and 10 floats", mixed, 5


def peer_seconds(read: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(read, number=1, repeat=ROUNDS))


def our_seconds_and_bytes(program: Path, path: Path) -> tuple[float, float]:
    runs = [subprocess.check_output([program, path], text=True).split() for _ in range(ROUNDS)]
    return statistics.median(float(run[0]) for run in runs), max(float(run[1]) for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=DEFAULT_PROGRAM)
    parser.add_argument("--rows", type=int, default=200_000)
    arguments = parser.parse_args()

    print(f"Million bytes a second, the median of {ROUNDS}. Arrow has {pyarrow.cpu_count()} threads.\n")
    print("| columns | file, MB | hingefit | Arrow | pandas | times the best | our peak memory, MB |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, frame, copies in tables(arguments.rows):
            header, body = frame.to_csv(index=False).split("\n", 1)
            path.write_text(f"{header}\n{body * copies}")
            size = path.stat().st_size / 1e6
            ours, memory = our_seconds_and_bytes(arguments.program, path)
            arrow = peer_seconds(partial(pyarrow.csv.read_csv, path))
            pandas = peer_seconds(partial(pd.read_csv, path))
            print(
                f"| {name} | {size:.0f} | {size / ours:.0f} | {size / arrow:.0f} | {size / pandas:.0f} "
                f"| {min(arrow, pandas) / ours:.1f} | {memory / 1e6:.0f} |"
            )


if __name__ == "__main__":
    main()
