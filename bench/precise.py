#!/usr/bin/env python3
"""Errors of the values and derivatives of fits to a smooth function with no noise. Needs the wheel."""

import tempfile
from pathlib import Path
from typing import Any

import hingefit
import numpy as np


def position(rows: np.ndarray) -> np.ndarray:
    time, damping, frequency = rows.T
    slowing = np.sqrt(1 - damping**2)
    angle = frequency * slowing * time
    return np.exp(-damping * frequency * time) * (np.cos(angle) + damping / slowing * np.sin(angle))


def main() -> None:
    X, fresh = np.random.default_rng(0).uniform([0, 0.05, 1], [3, 0.5, 3], (2, 4000, 3))
    slopes = np.column_stack([position(fresh + 1e-20j * axis).imag * 1e20 for axis in np.eye(3)])
    print("| options | values | Jacobian | seconds | C header |\n|---|---|---|---|---|")
    cases: dict[str, dict[str, Any]] = {
        "none": {},
        "`--optimizer bfgs`": {"optimizer": "bfgs"},
        "`--optimizer lbfgs --hidden 24,24`": {"optimizer": "lbfgs", "hidden": [24, 24]},
    }
    for name, settings in cases.items():
        model = hingefit.Regressor(**settings).fit(X, position(X))
        error = np.sqrt(np.mean((model.predict(fresh) - position(fresh)) ** 2)) / np.std(position(fresh))
        of_slopes = np.linalg.norm(model.jacobian(fresh)[:, 0] - slopes) / np.linalg.norm(slopes)
        with tempfile.TemporaryDirectory() as folder:
            model.export_c(header := Path(folder, "model.h"))
            size = header.stat().st_size
        seconds = model.report_["seconds"]
        print(f"| {name} | {error:.1e} | {of_slopes:.1e} | {seconds:.1f} | {size / 1000:.0f} KB |")


if __name__ == "__main__":
    main()
