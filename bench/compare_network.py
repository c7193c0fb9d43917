#!/usr/bin/env python3
"""Times Network and Model::jacobian on the CPU beside PyTorch and JAX, and prints a Markdown table.

The work, in float32 on the same rows at each call:
  backward   the parameters' gradient of a mean squared error
  eikonal    the same of the mean of (|dy/dx| - 1)^2
  jacobian   dy/dx for every row

A peer compiles the loss together with the network, and its best form counts. Each runs in its own process.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from peers import initial_weights, keep_freed_memory

CASES = [
    "backward 32,256,1 sigmoid 4096",
    "backward 64,64,64,64,1 relu 4096",
    "backward 3,64,64,64,1 tanh 256",
    "backward 3,64,64,64,1 tanh 65536",
    "backward 20,100,50,7 gelu 1000",
    "backward 784,512,512,10 relu 256",
    "eikonal 3,64,64,64,1 tanh 256",
    "eikonal 3,64,64,64,1 tanh 4096",
    "eikonal 3,64,64,64,1 softplus 4096",
    "eikonal 3,64,64,64,1 sine 65536",
    "jacobian 16,64,64,1 relu 4096",
    "jacobian 8,128,128,4 tanh 256",
    "jacobian 3,50,50,12 silu 65536",
]
Work = Callable[[], object]


def torch_forms(args: argparse.Namespace, x: np.ndarray, targets: np.ndarray) -> list[Work]:
    import torch

    name = args.activation.replace("-", "_")
    act = torch.sin if name == "sine" else getattr(torch.nn.functional, name)
    params = [torch.tensor(w, requires_grad=args.work != "jacobian") for w in initial_weights(args)]
    xs, ys = torch.tensor(x), torch.tensor(targets)

    def net(h: torch.Tensor) -> torch.Tensor:
        for i in range(0, len(params), 2):
            h = torch.nn.functional.linear(h, params[i].T, params[i + 1])
            h = act(h) if i + 2 < len(params) else h
        return h

    def loss(h: torch.Tensor) -> torch.Tensor:
        if args.work == "backward":
            return ((net(h) - ys) ** 2).mean()
        return ((torch.func.grad(lambda rows: net(rows).sum())(h).norm(dim=1) - 1) ** 2).mean()

    def gradient_of(function: Callable) -> Work:
        return lambda: torch.autograd.grad(function(xs), params, allow_unused=True)

    def value_of(function: Callable) -> Work:
        return lambda: function(xs)

    if args.work != "jacobian":
        return [gradient_of(loss), gradient_of(torch.compile(loss, dynamic=False))]
    jacobian = torch.vmap((torch.func.jacfwd if args.layers[0] < args.layers[-1] else torch.func.jacrev)(net))
    return [value_of(jacobian), value_of(torch.compile(jacobian, dynamic=False))]


def jax_forms(args: argparse.Namespace, x: np.ndarray, targets: np.ndarray) -> list[Work]:
    os.environ["JAX_PLATFORMS"] = "cpu"
    import jax
    import jax.numpy as jnp

    special = {"sine": jnp.sin, "gelu": lambda z: jax.nn.gelu(z, approximate=False)}
    act = special.get(args.activation) or getattr(jax.nn, args.activation.replace("-", "_"))
    arrays = [jnp.asarray(w) for w in initial_weights(args)], jnp.asarray(x), jnp.asarray(targets)

    def net(h: jax.Array, params: list[jax.Array]) -> jax.Array:
        for i in range(0, len(params), 2):
            h = h @ params[i] + params[i + 1]
            h = act(h) if i + 2 < len(params) else h
        return h

    def loss(params: list[jax.Array], h: jax.Array, ys: jax.Array) -> jax.Array:
        if args.work == "backward":
            return jnp.mean((net(h, params) - ys) ** 2)
        gradient = jax.grad(lambda rows: net(rows, params).sum())(h)
        return jnp.mean((jnp.linalg.norm(gradient, axis=1) - 1) ** 2)

    def jacobians(mode: Callable) -> Callable:
        return lambda params, h, _: jax.vmap(mode(net), in_axes=(0, None))(h, params)

    def compiled(function: Callable) -> Work:
        fast = jax.jit(function)
        return lambda: jax.block_until_ready(fast(*arrays))

    forms = map(jacobians, (jax.jacrev, jax.jacfwd)) if args.work == "jacobian" else [jax.grad(loss)]
    return [compiled(form) for form in forms]


def median_seconds(work: Work) -> float:
    work()
    timer = timeit.Timer(work)
    calls, _ = timer.autorange()
    return statistics.median(timer.repeat(5, calls)) / calls


def peer_seconds(peer: str, case: str) -> float:
    warnings.simplefilter("ignore")
    keep_freed_memory()
    work, layers, activation, rows = case.split()
    args = argparse.Namespace(
        work=work, layers=[*map(int, layers.split(","))], activation=activation, models=1
    )
    rng = np.random.default_rng(1)
    x, targets = (rng.standard_normal((int(rows), args.layers[end]), "f4") for end in (0, -1))
    return min(map(median_seconds, {"torch": torch_forms, "jax": jax_forms}[peer](args, x, targets)))


def flops_per_row(work: str, widths: list[int]) -> int:
    """Of the matmuls that the work cannot do without."""
    first, *others = (2 * a * b for a, b in itertools.pairwise(widths))
    if work == "backward":
        return 2 * first + 3 * sum(others)
    if work == "eikonal":
        return 5 * first + 6 * sum(others[:-1]) + others[-1]
    return first + sum(others[:-1]) + min(widths[0], widths[-1]) * sum([first, *others][1:-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"such as '{CASES[0]}'")
    parser.add_argument(
        "--program", default=Path(__file__).resolve().parents[1] / "build/bench/network_benchmark"
    )
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        print(peer_seconds(args.peer, args.cases[0]))
        return

    print("| work | layers | rows | µs | GFLOP/s | PyTorch, µs | JAX, µs | ratio to the best |")
    print("|---" * 8 + "|")
    for case in args.cases:
        work, layers, activation, rows = case.split()
        widths = layers.split(",")
        commands = [[sys.executable, __file__, "--peer", peer, case] for peer in ("torch", "jax")]
        commands.append([args.program, work, activation, rows, "0", *widths])
        torch, jax, ours = (float(subprocess.check_output(command)) for command in commands)
        gigaflops = flops_per_row(work, [*map(int, widths)]) * int(rows) / ours / 1e9
        print(
            f"| {work} | {'-'.join(widths)} {activation} | {int(rows):,} "
            f"| {ours * 1e6:,.0f} | {gigaflops:.0f} "
            f"| {torch * 1e6:,.0f} | {jax * 1e6:,.0f} | {min(torch, jax) / ours:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
