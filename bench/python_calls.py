#!/usr/bin/env python3
"""Times the installed Python package: one row, a fit beside the command line's, and MLP beside torch.nn."""

import itertools
import json
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable

import hingefit
import numpy as np
import torch
from hingefit.torch import MLP
from torch import nn


def seconds_for(work: Callable[[], object]) -> float:
    timer = timeit.Timer(work)
    count = timer.autorange()[0] // 2 + 1
    return min(timer.repeat(5, count)) / count


def time_estimator() -> None:
    X = np.random.default_rng(0).normal(size=(50_000, 16)).astype(np.float32)
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    model = hingefit.Regressor(preset="plain", hidden=[64, 64], epochs=20, batch_size=256, device="cpu")
    ours = min(timeit.repeat(lambda: model.fit(X, y), number=1, repeat=5))
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/rows.npy", np.column_stack([X, y]))
        command = [
            sys.executable,
            "-m",
            "hingefit",
            "train",
            f"{folder}/rows.npy",
            "--output",
            f"{folder}/model",
        ]
        command += ["--preset", "plain", "--hidden", "64,64", "--epochs", "20"]
        command += ["--batch-size", "256", "--device", "cpu", "--json"]
        runs = [subprocess.run(command, check=True, capture_output=True) for _ in range(5)]
        theirs = min(json.loads(run.stdout)["seconds"] for run in runs)
    print(
        f"| `fit`, 50,000 rows of 16-64-64-1 | {ours:.3f} s | {theirs:.3f} s in C++ | {theirs / ours:.2f} |"
    )
    row = X[:1].astype(np.float64)
    print(f"| `predict`, one row of it | {1e6 * seconds_for(lambda: model.predict(row)):.2f} µs | | |")


def step_seconds(net: nn.Module, x: torch.Tensor, y: torch.Tensor, fused: bool) -> float:
    optimizer = torch.optim.Adam(net.parameters(), fused=fused)

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.mse_loss(net(x), y).backward()
        optimizer.step()

    return seconds_for(step)


def time_module(widths: list[int], activation: type[nn.Module], rows: int) -> None:
    layers = [(nn.Linear(a, b), activation()) for a, b in itertools.pairwise(widths)]
    name = activation.__name__
    nets = (
        MLP(widths[0], widths[1:-1], widths[-1], name.lower()),
        nn.Sequential(*itertools.chain(*layers))[:-1],
    )
    x, y = torch.randn(rows, widths[0]), torch.randn(rows, widths[-1])
    ours, theirs = (1e6 * min(step_seconds(net, x, y, fused) for fused in (False, True)) for net in nets)
    work = f"a step of {'-'.join(map(str, widths))} {name}, {rows:,} rows"
    print(
        f"| {work} | {ours:,.0f} µs | {theirs:,.0f} µs with `nn.Sequential` | {theirs / ours:.1f} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| work | hingefit | beside | ratio |\n|---|---|---|---|")
    time_estimator()
    for (widths, activation), rows in itertools.product(
        [([3, 64, 64, 64, 1], nn.Tanh), ([16, 32, 32, 4], nn.ReLU)], [64, 1024, 65_536]
    ):
        time_module(widths, activation, rows)
