#!/usr/bin/env python3
"""Times whole commands on a small and a large file, with their peak memory, and prints a Markdown table."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

PLAIN = "--preset plain --hidden 64,64 --epochs 1 --batch-size 1024"
COMMANDS = {
    "train, NPY": f"train data.npy --output model {PLAIN}",
    "train, CSV": f"train data.csv --output model {PLAIN}",
    "evaluate, NPY": "evaluate model data.npy",
    "predict, NPY": "predict model data.npy --output predictions.csv",
    "predict, CSV": "predict model data.csv --output predictions.csv",
}


def measure(program: str, command: str, folder: str) -> str:
    # GNU time forks from a small process, so the peak is the command's own and not this script's.
    arguments = ["/usr/bin/time", "--format=%M", program, *command.split(), "--device", "cpu"]
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        done = subprocess.run(arguments, cwd=folder, check=True, capture_output=True)
        runs.append((time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024))
    seconds, mebibytes = sorted(runs)[1]
    return f"{seconds:.3g} s, {mebibytes:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hingefit", default=str(Path(__file__).resolve().parents[1] / "build/bin/hingefit"))
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000_000])
    args = parser.parse_args()
    program = os.path.abspath(args.hingefit)

    cells: dict[str, list[str]] = {name: [] for name in COMMANDS}
    for rows in args.rows:
        with tempfile.TemporaryDirectory() as folder:
            for name in ("data.npy", "data.csv"):
                synth = [program, "synth", "teacher", "--rows", str(rows), "--output", name]
                subprocess.run(synth, cwd=folder, check=True, capture_output=True)
            for name, command in COMMANDS.items():
                cells[name].append(measure(program, command, folder))
    print("| command | " + " | ".join(f"{rows:,} rows" for rows in args.rows) + " |")
    print("|---" * (len(args.rows) + 1) + "|")
    for name, row in cells.items():
        print(f"| {name} | " + " | ".join(row) + " |")


if __name__ == "__main__":
    main()
