#!/usr/bin/env python3
"""Times hingefit's training beside PyTorch, JAX and scikit-learn, and prints a Markdown table.

    compare.py                        the CPU table
    compare.py --device cuda          the GPU table
    compare.py --random 20 --seed 1   shapes drawn at random

tiny-cuda-nn takes part where its Python module is installed.
Each row is printed as soon as it is done. The exit status is 1 if anything failed to run.
"""

import argparse
import importlib.util
import json
import math
import random
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
PEERS = {
    "cpu": ["jax", "torch", "torch-compile", "sklearn"],
    "cuda": ["jax", "jax-unrolled", "torch", "torch-compile", "tcnn", "tcnn-jit"],
}


@dataclass(frozen=True)
class Shape:
    layers: tuple[int, ...]
    activation: str
    batch: int
    target: float  # times the best peer
    models: int = 1
    precision: str = "fp32"

    def name(self) -> str:
        return (f"{self.models} x " if self.models > 1 else "") + "-".join(map(str, self.layers))

    def arguments(self) -> list[str]:
        layers = ",".join(map(str, self.layers))
        return ["--layers", layers, "--activation", self.activation, "--models", str(self.models)]


TABLES = {
    "cpu": [
        Shape((32, 256, 1), "sigmoid", 4096, 2.3),
        Shape((16, 64, 1), "sigmoid", 256, 4),
        Shape((8, 50, 1), "relu", 32, 5),
        Shape((64, 64, 64, 64, 1), "relu", 4096, 1.8),
        Shape((64, 64, 64, 64, 1), "relu", 256, 3),
        Shape((16, 64, 64, 1), "relu", 256, 3, models=32),
        Shape((128, 128, 128, 128, 16), "relu", 4096, 1.6),
        Shape((784, 512, 512, 10), "relu", 1024, 1.25),
    ],
    "cuda": [
        Shape((32, 256, 1), "sigmoid", 65536, 6, precision="fp16"),
        Shape((64, 64, 64, 64, 1), "relu", 65536, 5, precision="fp16"),
        Shape((64, 64, 64, 64, 1), "relu", 2**20, 5, precision="fp16"),
        Shape((32, 64, 64, 64, 64, 4), "relu", 2**20, 5, precision="fp16"),
        Shape((128, 128, 128, 128, 16), "relu", 65536, 2.5, precision="fp16"),
        Shape((16, 64, 1), "sigmoid", 256, 5),
        Shape((16, 64, 64, 1), "relu", 256, 10, models=256, precision="fp16"),
        Shape((1024, 2048, 2048, 10), "relu", 8192, 1.1, precision="fp16"),
        Shape((32, 256, 1), "sigmoid", 65536, 2),
        Shape((64, 64, 64, 64, 1), "relu", 65536, 2),
        Shape((3, *[256] * 4, 1), "tanh", 16384, 2),
        Shape((3, *[256] * 4, 1), "tanh", 16384, 2, precision="fp16"),
        Shape((63, *[256] * 8, 4), "relu", 65536, 2, precision="fp16"),
        Shape((32, *[128] * 5, 3), "relu", 2**18, 2, precision="fp16"),
        Shape((32, 32, 32, 32, 32), "relu", 2**20, 2, precision="fp16"),
        Shape((16, 16, 16, 3), "relu", 2**20, 2, precision="fp16"),
        Shape((48, 128, 128, 128, 1), "silu", 256, 2, models=8),
        Shape((20, 256, 256, 256, 1), "relu", 256, 2, models=32, precision="fp16"),
        Shape((100, 512, 512, 512, 1), "relu", 1024, 2, precision="fp16"),
        Shape((784, 512, 512, 10), "relu", 256, 2),
    ],
}


def random_shapes(count: int, seed: int, device: str) -> Iterator[Shape]:
    rng = random.Random(seed)

    def size(low: int, high: int) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(high))))

    for _ in range(count):
        hidden = [size(8, 512) for _ in range(rng.randint(1, 4))]
        activation = rng.choice(["sigmoid", "hard-sigmoid", "relu", "tanh", "silu"])
        layers = (size(1, 800), *hidden, size(1, 20))
        if device == "cpu":
            yield Shape(layers, activation, size(16, 8192), 1.2)
        else:
            yield Shape(layers, activation, size(256, 2**18), 1.2, precision=rng.choice(["fp32", "fp16"]))


def run_for_json(command: list[str], timeout: float) -> dict[str, Any] | None:
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, timeout=timeout, check=True, text=True)
    except subprocess.SubprocessError as error:
        print(error, file=sys.stderr)
        return None
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def time_ours(shape: Shape, args: argparse.Namespace) -> dict[str, Any] | None:
    command = [args.hingefit, "bench", *shape.arguments(), "--batch-size", str(shape.batch), "--json"]
    command += ["--device", args.device, "--precision", shape.precision, "--seconds", str(args.seconds)]
    return run_for_json(command + (["--tuning", args.tuning] if args.tuning else []), args.timeout)


def can_run(peer: str, shape: Shape) -> bool:
    is_plain = shape.models == 1 and shape.activation in ("relu", "sigmoid", "tanh")
    if peer.startswith("tcnn"):
        return is_plain and shape.precision == "fp16" and len(set(shape.layers[1:-1])) == 1
    return peer != "sklearn" or is_plain


class Peer:
    """A run of peers.py, which compiles at once and is timed on request."""

    def __init__(self, name: str, shape: Shape, args: argparse.Namespace) -> None:
        command = [sys.executable, str(BENCH / "peers.py"), *shape.arguments(), "--batch", str(shape.batch)]
        # The peers have no fp16 path that needs no loss scaling, and bf16 runs at the same speed.
        command += ["--device", args.device, "--precision", shape.precision.replace("fp16", "bf16")]
        command += ["--peers", name, "--seconds", str(args.seconds), "--wait"] + [
            "--autotune"
        ] * args.autotune
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.deadline = time.monotonic() + args.timeout

    def wait_until_compiled(self) -> None:
        if not select.select([self.process.stdout], [], [], max(0, self.deadline - time.monotonic()))[0]:
            print("out of time:", self.process.args, file=sys.stderr)
            self.process.kill()

    def samples_per_second(self) -> float | None:
        output = self.process.communicate("\n")[0]
        if self.process.returncode != 0:
            return None
        return float(json.loads(output.splitlines()[-1])["samples_per_second"])


def with_compiled_peers(
    shapes: list[Shape], names: list[str], args: argparse.Namespace
) -> Iterator[tuple[Shape, dict[str, Peer]]]:
    """Nothing is timed while anything compiles."""
    for first in range(0, len(shapes), args.together):
        group = shapes[first : first + args.together]
        peers = [{name: Peer(name, shape, args) for name in names if can_run(name, shape)} for shape in group]
        for of_shape in peers:
            for peer in of_shape.values():
                peer.wait_until_compiled()
        yield from zip(group, peers)


def millions(rate: float | None) -> str:
    return "failed" if rate is None else f"{rate / 1e6:#.3g}".rstrip(".")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hingefit", default=str(BENCH.parent / "build/bin/hingefit"), help="the program")
    parser.add_argument("--device", default="cpu", choices=list(TABLES))
    parser.add_argument("--rows", type=lambda text: [int(n) for n in text.split(",")], help="counted from 1")
    parser.add_argument("--random", type=int, metavar="N", help="draw N shapes in place of the table's")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers", type=lambda text: text.split(",") if text else [], help="default: all")
    parser.add_argument("--seconds", type=float, default=2, help="timed seconds for each figure")
    parser.add_argument("--timeout", type=float, default=600, help="seconds allowed for each figure")
    parser.add_argument("--together", type=int, default=1, help="shapes whose peers compile side by side")
    parser.add_argument("--tuning", help="passed to hingefit")
    parser.add_argument("--autotune", action="store_true", help="torch.compile's max-autotune on CUDA")
    return parser.parse_args()


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main() -> int:
    args = parse_arguments()
    peers = PEERS[args.device] if args.peers is None else args.peers
    if importlib.util.find_spec("tinycudann") is None:
        peers = [peer for peer in peers if not peer.startswith("tcnn")]
    shapes = list(random_shapes(args.random, args.seed, args.device)) if args.random else TABLES[args.device]
    shapes = [shapes[row - 1] for row in args.rows] if args.rows else shapes

    print("Million samples a second.\n")
    header = ["layers", "activation", "batch", "engine", "hingefit", "µs a step", *peers]
    header += ["ratio to best", "target", "share of peak", "last loss"]
    print_row(*header)
    print_row(*["---"] * len(header))
    ratios, complete = [], True
    for shape, compiled in with_compiled_peers(shapes, peers, args):
        ours = time_ours(shape, args)
        theirs = {name: peer.samples_per_second() for name, peer in compiled.items()}
        complete = complete and ours is not None and None not in theirs.values()
        first = (shape.name(), shape.activation, shape.batch)
        middle = [millions(theirs[peer]) if peer in theirs else "" for peer in peers]
        if ours is None:
            print_row(*first, "", "failed", "", *middle, "", shape.target, "", "")
            continue
        best = max((rate for rate in theirs.values() if rate), default=None)
        ratios += [ours["samples_per_second"] / best] if best else []
        print_row(
            *first,
            f"{ours['engine']} {ours['precision']}",
            f"{millions(ours['samples_per_second'])} ±{ours['spread'] / 2:.0%}",
            f"{ours['seconds_per_step'] * 1e6:.1f}",
            *middle,
            f"{ratios[-1]:.2f}" if best else "",
            shape.target,
            f"{ours['share_of_peak']:.0%}" if ours.get("share_of_peak") else "",
            f"{ours['last_loss']:.3f}",
        )
    if ratios:
        print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main())
