#!/usr/bin/env python3
"""Hash grids beside their peers, as Markdown tables.

hash_grids.py pictures          `hingefit train` with no options, and a PyTorch recipe, on three photographs
hash_grids.py steps [--cuda]    a training step beside PyTorch, or on a GPU beside tiny-cuda-nn
"""

import argparse
import itertools
import json
import math
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

PRIMES = (1, 2654435761, 805459861)


@dataclass
class Grid:
    inputs: int
    levels: int
    table_bits: int
    finest: int
    coarsest: int = 16

    def growth(self) -> float:
        return (self.finest / self.coarsest) ** (1 / (self.levels - 1))

    def option(self) -> str:
        return f"hash-grid:levels={self.levels},table-bits={self.table_bits},finest={self.finest}"


class GridNetwork(nn.Module):
    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.cells = [
            math.ceil(grid.coarsest * grid.growth() ** level - 1e-6) for level in range(grid.levels)
        ]
        sizes = [min((cells + 1) ** grid.inputs, 1 << grid.table_bits) for cells in self.cells]
        self.tables = nn.ParameterList(torch.empty(size, 2).uniform_(-1e-4, 1e-4) for size in sizes)
        self.corners = torch.tensor(list(itertools.product((0, 1), repeat=grid.inputs)))
        widths = [2 * grid.levels, 64, 64, 3]
        layers = [(nn.Linear(a, b), nn.ReLU()) for a, b in itertools.pairwise(widths)]
        self.layers = nn.Sequential(*itertools.chain(*layers))[:-1]

    def forward(self, x: Tensor) -> Tensor:
        features = []
        for cells, table in zip(self.cells, self.tables):
            cell = (x * cells).floor().clamp(max=cells - 1)
            rise = (x * cells - cell)[:, None]
            corners = cell.long()[:, None] + self.corners
            is_dense = len(table) == (cells + 1) ** x.shape[1]
            entries = corners[..., 0]
            for axis in range(1, x.shape[1]):
                along = corners[..., axis]
                entries = (
                    entries + along * (cells + 1) ** axis if is_dense else entries ^ along * PRIMES[axis]
                )
            entries = entries if is_dense else entries & (len(table) - 1)
            weights = torch.where(self.corners == 1, rise, 1 - rise).prod(2)
            found = table.index_select(0, entries.flatten()).view(len(x), -1, 2)
            features.append((found * weights[..., None]).sum(1))
        return self.layers(torch.cat(features, 1))


def stepper(
    network: nn.Module, forward: Callable[[Tensor], Tensor]
) -> tuple[Callable[[Tensor, Tensor], None], torch.optim.Adam]:
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01, betas=(0.9, 0.99), eps=1e-15, fused=True)

    def step(x: Tensor, y: Tensor) -> None:
        optimizer.zero_grad()
        nn.functional.mse_loss(forward(x).float(), y).backward()
        optimizer.step()

    return step, optimizer


def fit_with_pytorch(picture: np.ndarray) -> tuple[float, float]:
    height, width, _ = picture.shape
    x = torch.cartesian_prod(torch.linspace(0, 1, height), torch.linspace(0, 1, width)).flip(1)
    y = torch.tensor(picture.reshape(-1, 3) / 255, dtype=torch.float32)
    start = time.perf_counter()
    network = GridNetwork(Grid(inputs=2, levels=12, table_bits=14, finest=width))
    step, optimizer = stepper(network, network)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps := 1200)
    for _ in range(steps):
        rows = torch.randint(len(x), (8192,))
        step(x[rows], y[rows])
        schedule.step()
    seconds = time.perf_counter() - start
    with torch.no_grad():
        return -10 * math.log10(nn.functional.mse_loss(network(x), y)), seconds


def compare_pictures(program: str) -> None:
    from skimage import data, io
    from sklearn.datasets import load_sample_image

    print("| photograph | hingefit | its file | PyTorch |\n|---|---|---|---|")
    pictures = {"rocket": data.rocket()} | {
        name: load_sample_image(f"{name}.jpg") for name in ("flower", "china")
    }
    for name, picture in pictures.items():
        with tempfile.TemporaryDirectory() as folder:
            photo, model = f"{folder}/photo.png", Path(folder, "model")
            io.imsave(photo, picture)
            start = time.perf_counter()
            subprocess.run([program, "train", photo, "--output", model], check=True, capture_output=True)
            seconds = time.perf_counter() - start
            psnr = json.loads(subprocess.check_output([program, "evaluate", model, photo, "--json"]))["psnr"]
            own = f"{psnr:.1f} dB in {seconds:.1f} s | {model.stat().st_size / 1e6:.1f} MB"
        print("| {} | {} | {:.1f} dB in {:.1f} s |".format(name, own, *fit_with_pytorch(picture)), flush=True)


def seconds_for(work: Callable[[], object], device: str) -> float:
    times = []
    for _ in range(12):
        start = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return float(np.median(times[3:]))


def tiny_cuda_nn(grid: Grid) -> nn.Module:
    import tinycudann

    encoding = {"otype": "HashGrid", "n_levels": grid.levels, "n_features_per_level": 2}
    encoding |= {
        "log2_hashmap_size": grid.table_bits,
        "base_resolution": grid.coarsest,
        "per_level_scale": grid.growth(),
    }
    layers = {"otype": "FullyFusedMLP", "activation": "ReLU", "n_neurons": 64, "n_hidden_layers": 2}
    network = tinycudann.NetworkWithInputEncoding(grid.inputs, 3, encoding, layers)
    network.jit_fusion = True
    return network


def compare_steps(program: str, device: str, compiles: bool) -> None:
    on_gpu = device == "cuda"
    peer = "tiny-cuda-nn" if on_gpu else "torch.compile" if compiles else "PyTorch"
    print(f"| inputs | levels | table | batch | hingefit, ms | {peer}, ms | ratio |\n{'|---' * 7}|")
    cases = [
        (Grid(inputs, 16, bits, 2048), 1 << (18 if on_gpu else 14)) for inputs in (2, 3) for bits in (15, 19)
    ]
    for grid, batch in (
        cases if on_gpu else [(Grid(2, 12, 14, 640), 8192), *cases, (Grid(3, 16, 19, 2048), 1024)]
    ):
        command = [
            program,
            "bench",
            "--layers",
            f"{grid.inputs},64,64,3",
            "--encoding",
            grid.option(),
            "--json",
        ]
        command += [
            "--batch-size",
            str(batch),
            "--device",
            device,
            "--precision",
            "fp16" if on_gpu else "fp32",
        ]
        own = json.loads(subprocess.check_output(command))["seconds_per_step"]
        network = tiny_cuda_nn(grid) if on_gpu else GridNetwork(grid)
        step, _ = stepper(network, torch.compile(network) if compiles else network)
        x, y = torch.rand(batch, grid.inputs, device=device), torch.rand(batch, 3, device=device)
        theirs = seconds_for(lambda: step(x, y), device)  # noqa: B023
        cells = [
            grid.inputs,
            grid.levels,
            f"2^{grid.table_bits}",
            batch,
            f"{own * 1e3:.2f}",
            f"{theirs * 1e3:.1f}",
        ]
        print(f"| {' | '.join(map(str, cells))} | {theirs / own:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["pictures", "steps"])
    parser.add_argument("--cuda", action="store_true")
    parser.add_argument("--compile", action="store_true", help="PyTorch's network")
    parser.add_argument("--hingefit", default=str(Path(__file__).resolve().parents[1] / "build/bin/hingefit"))
    args = parser.parse_args()
    torch.manual_seed(0)
    if args.what == "pictures":
        compare_pictures(args.hingefit)
    else:
        compare_steps(args.hingefit, "cuda" if args.cuda else "cpu", args.compile)


if __name__ == "__main__":
    main()
