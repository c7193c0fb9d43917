#!/usr/bin/env python3
"""Times prediction with a 16-64-64-1 ReLU network beside ONNX Runtime, and prints a Markdown table."""

import argparse
import itertools
import json
import statistics
import subprocess
import timeit
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

LAYERS = (16, 64, 64, 1)
DEFAULT_PROGRAM = Path(__file__).resolve().parents[1] / "build/bench/predict_benchmark"


def onnx_model() -> bytes:
    rng = np.random.default_rng(0)
    nodes, weights, value = [], [], "x"
    for k, (inputs, outputs) in enumerate(itertools.pairwise(LAYERS)):
        weights.append(numpy_helper.from_array(rng.normal(0, 0.2, (inputs, outputs)).astype("f4"), f"w{k}"))
        weights.append(numpy_helper.from_array(rng.normal(0, 0.2, outputs).astype("f4"), f"b{k}"))
        nodes.append(helper.make_node("Gemm", [value, f"w{k}", f"b{k}"], [value := f"z{k}"]))
        if k + 2 < len(LAYERS):
            nodes.append(helper.make_node("Relu", [value], [value := f"h{k}"]))
    first, last = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])]
        for name, width in (("x", LAYERS[0]), (value, LAYERS[-1]))
    ]
    graph = helper.make_graph(nodes, "network", first, last, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def peer_seconds(rows: int, threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(onnx_model(), options, providers=["CPUExecutionProvider"])
    feed = {"x": np.random.default_rng(1).standard_normal((rows, LAYERS[0]), "f4")}
    timer = timeit.Timer(lambda: session.run(None, feed))
    calls, _ = timer.autorange()
    return statistics.median(timer.repeat(5, calls)) / calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=DEFAULT_PROGRAM)
    command = [parser.parse_args().program, "--benchmark_format=json", "--benchmark_repetitions=5"]
    results = json.loads(subprocess.check_output([*command, "--benchmark_min_time=0.2"]))["benchmarks"]

    print("| call | rows | threads | µs a call | million rows a second | ONNX Runtime, µs | ratio |")
    print("|---|---|---|---|---|---|---|")
    for result in results:
        if result.get("aggregate_name") != "median":
            continue
        rows, threads, ours = int(result["rows"]), int(result["cores"]), result["real_time"] / 1e9
        theirs = peer_seconds(rows, threads)
        print(
            f"| {result['run_name'].split('/')[0]} | {rows} | {threads} | {ours * 1e6:.2f} "
            f"| {rows / ours / 1e6:.1f} | {theirs * 1e6:.1f} | {theirs / ours:.1f} |"
        )


if __name__ == "__main__":
    main()
