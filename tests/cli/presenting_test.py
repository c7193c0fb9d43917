"""Checks export, inspect and plot against predict. HINGEFIT names the program, and NVCC may name nvcc."""

import csv
import datetime
import json
import os
import subprocess
import tempfile
import unittest
from xml.etree import ElementTree

import numpy as np
import onnxruntime

HOSTILE = '*/ <b>&"\\??/ @ {0} é\uffff' + " long" * 20
COLOURS = ["red", HOSTILE + "!", "blue"]
MIXED = ["--target", "y", "--ignore", "z,kind", "--categorical", "grade", "--missing", "-999"]
SMALL = [
    "numbers.csv",
    "--target",
    "y",
    "--ignore",
    "z",
    "--preset",
    "plain",
    "--hidden",
    "4",
    "--models",
    "2",
]
MODELS = {
    "waves": ["mixed.csv", *MIXED, "--features", "waves", "--hidden", "8,8", "--activation", "silu"],
    "classes": ["mixed.csv", "--target", "kind", "--ignore", "y,z", "--hidden", "5", "--activation", "tanh"],
    "two": ["numbers.csv", "--target", "y,z", "--preset", "plain", "--hidden", "4,3"],
    "linear": ["numbers.csv", "--ignore", "z", "--preset", "plain", "--hidden", "none", "--models", "3"],
    "curve": ["numbers.csv", "--ignore", "z,b", "--preset", "plain", "--activation", "hard-sigmoid"],
    "smooth": ["numbers.csv", "--ignore", "z", "--hidden", "3", "--activation", "sigmoid"],
    "counts": [*SMALL, "--activation", "gelu", "--loss", "poisson"],
    "positive": [*SMALL, "--activation", "leaky-relu", "--output-activation", "softplus"],
    "grid": [
        *SMALL,
        "--encoding",
        "hash-grid:table-bits=6,interpolation=smoothstep",
        "--encoding",
        "frequency:a",
    ],
    "embedded": ["mixed.csv", *MIXED, "--hidden", "6", "--encoding=embedding", "--encoding=piecewise-linear"],
    "directed": [
        "directions.csv",
        "--hidden",
        "6",
        "--encoding=periodic:u",
        "--encoding=spherical-harmonics",
    ],
    "periodic": [*SMALL, "--activation", "sine"],
    "quantiles": [*SMALL, "--activation", "softplus", "--loss", "quantile", "--quantiles", "0.45,0.5,0.55"],
}
DRIVER = r"""
#include <stdio.h>
#include "net.h"
#include "net.h"
int main(void) {
  double in[net_inputs], out[net_outputs];
  int count = 0;
  for (int i = 0; net_input_name(i); ++i) fprintf(stderr, "%s\n", net_input_name(i));
  while (scanf("%lf", &in[count]) == 1) {
    if (++count < net_inputs) continue;
    count = 0;
    net_predict(in, out);
    for (int i = 0; i < net_outputs; ++i) printf("%.17g ", out[i]);
  }
  return 0;
}
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, (command, done.stderr)
    return done


def enter_scratch_folder(case):
    folder = tempfile.TemporaryDirectory()
    case.addClassCleanup(folder.cleanup)
    os.chdir(folder.name)


def hingefit(*arguments):
    return run(os.environ["HINGEFIT"], *arguments).stdout


def write(path, text):
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def write_table(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values())])


def make_table(seed, rows=400):
    random = np.random.default_rng(seed)
    a, b = random.normal(3, 2, rows), random.uniform(-50, 20, rows)
    colour = random.integers(3, size=rows)
    first_day = datetime.date(2020, 1, 1)
    return {
        "a": a,
        "b": b,
        HOSTILE: [
            [value, "", -999][i % 20 // 9] for i, value in enumerate(np.exp(random.normal(0, 3, rows)))
        ],
        "colour": ["" if i % 31 == 0 else COLOURS[index] for i, index in enumerate(colour)],
        "grade": random.choice([10, 25, 40], rows),
        "day": ["" if i % 37 == 0 else first_day + datetime.timedelta(i * 3 + seed) for i in range(rows)],
        "kind": [COLOURS[index] for index in (a > 3) * 1 + (b > 0)],
        "y": 100 + 10 * np.sin(a) + b / 5 + colour,
        "z": a * b,
    }


def directions(table):
    a, b = table["a"], table["b"]
    return {"u": np.cos(a) * np.cos(b), "v": np.cos(a) * np.sin(b), "w": np.sin(a)}


def exported_value(column, cell):
    if cell == "":
        return np.nan
    if column["kind"] == "date":
        return (cell - datetime.date(1970, 1, 1)).total_seconds()
    if isinstance(cell, str):
        return column["labels"].index(cell) if cell in column["labels"] else -1
    return cell


class Presenting(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        enter_scratch_folder(cls)
        table = make_table(0)
        write_table("mixed.csv", table)
        write_table("numbers.csv", {name: table[name] for name in "abyz"})
        write_table("directions.csv", directions(table) | {"y": table["y"]})
        cls.fresh = make_table(1)
        cls.fresh |= directions(cls.fresh)
        cls.fresh["colour"][1], cls.fresh["grade"][2], cls.fresh["a"][3] = "unheard of", 11, np.nan
        write_table("fresh.csv", cls.fresh)
        cls.facts, cls.rows, cls.expected = {}, {}, {}
        for name, options in MODELS.items():
            hingefit(
                "train", *options, "--epochs", "8", "--device", "cpu", "--threads", "1", "--output", name
            )
            facts = cls.facts[name] = json.loads(hingefit("inspect", name, "--json"))
            cls.rows[name] = np.array(
                [
                    [exported_value(column, cell) for cell in cls.fresh[column["name"]]]
                    for column in facts["inputs"]
                ]
            ).T
            extra = ["--probabilities"] if name == "classes" else []
            lines = list(csv.reader(hingefit("predict", name, "fresh.csv", *extra).splitlines()))[1:]
            cls.expected[name] = np.array([line[len(extra) :] for line in lines], dtype=float)

    def assert_predicts(self, name, values, rows=slice(None)):
        deviation = 1 if name == "classes" else np.std([self.fresh["y"], self.fresh["z"]], axis=1)
        errors = np.abs(values.reshape(self.expected[name].shape) - self.expected[name])[rows]
        self.assertTrue(np.all(errors <= 1e-4 * np.resize(deviation, errors.shape[1])), (name, errors.max()))

    def test_onnx(self):
        for name, options in MODELS.items():
            hingefit("export", name, "--format", "onnx", "--output", "net.onnx")
            session = onnxruntime.InferenceSession("net.onnx", providers=["CPUExecutionProvider"])
            rows = self.rows[name].astype(np.float64 if options[0] == "mixed.csv" else np.float32)
            outputs = session.run(None, {"inputs": rows})
            self.assert_predicts(name, outputs[0])
            self.assertEqual(
                session.get_modelmeta().custom_metadata_map["input.0"], self.facts[name]["inputs"][0]["name"]
            )
            if name == "classes":
                labels = np.array(self.facts[name]["targets"][0]["labels"])
                self.assertEqual(list(outputs[1]), list(labels[self.expected[name].argmax(axis=1)]))

    def test_c_and_cpp(self):
        write("driver.c", DRIVER)
        strict = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"]
        for name in MODELS:
            hingefit("export", name, "--format", "c", "--name", "net", "--output", "net.h")
            run("gcc", "-std=c99", *strict, "driver.c", "-lm")
            done = run("./a.out", input=" ".join(map(str, self.rows[name].flat)))
            self.assert_predicts(name, np.array(done.stdout.split(), dtype=float))
            self.assertEqual(
                done.stderr.splitlines(), [column["name"] for column in self.facts[name]["inputs"]]
            )
            if name in ("waves", "classes"):
                run("g++", "-x", "c++", "-fsyntax-only", *strict, "driver.c")

    @unittest.skipUnless(os.environ.get("NVCC"), "this build has no CUDA Toolkit")
    def test_two_headers_compile_into_a_kernel(self):
        for name in ("waves", "classes"):
            hingefit("export", name, "--format", "c", "--name", name, "--output", name + ".h")
        kernel = "__global__ void both(double* x) { waves_predict(x, x + 9); classes_predict(x, x + 10); }"
        write("kernel.cu", f'#include "waves.h"\n#include "classes.h"\n{kernel}\n')
        run(os.environ["NVCC"], "-Werror=all-warnings", "--ptx", "kernel.cu")

    def test_formula(self):
        for name in ("two", "linear", "curve"):
            values = {key: self.fresh[key] for key in "ab"}
            values.update(relu=lambda x: np.maximum(x, 0), hard_sigmoid=lambda x: np.clip(x / 6 + 0.5, 0, 1))
            exec("\n".join(self.facts[name]["formula"]), values)
            targets = np.array([values[column["name"]] for column in self.facts[name]["targets"]]).T
            self.assert_predicts(name, targets, rows=slice(4, None))
        self.assertEqual(self.facts["waves"]["formula"], [])
        self.assertIn("slope after", hingefit("inspect", "curve"))

    def test_pictures(self):
        write_table(
            "inputs.csv", {key: cells for key, cells in self.fresh.items() if key not in ("y", "kind")}
        )
        headings = {"classes": "Confusion matrix", "curve": "The fit"}
        for name in MODELS:
            for data in ([], ["inputs.csv"], ["fresh.csv"]):
                svg = hingefit("plot", name, *data, "--output", "-")
                picture = ElementTree.fromstring(svg)
                tags = {element.tag.split("}")[1] for element in picture.iter()}
                self.assertLessEqual(tags, {"svg", "g", "rect", "circle", "path", "text", "title"})
                self.assertNotRegex(svg, r"\b(nan|inf)\b")
            texts = list(picture.itertext())
            self.assertIn(headings.get(name, "Predicted against actual"), texts)
            self.assertIn("Loss", texts)
            if MODELS[name][0] == "mixed.csv":
                self.assertIn(HOSTILE.replace("\uffff", "\ufffd"), texts)

    def test_refusals(self):
        for arguments in (
            ["export", "two", "--format", "c", "--name", "x;y", "--output", "refused"],
            ["export", "two", "--format", "pickle", "--output", "refused"],
            ["export", "two", "--format", "onnx", "--output", "two"],
            ["plot", "two", "fresh.csv", "--output", "fresh.csv"],
            ["plot", "waves", "numbers.csv", "--output", "refused"],
        ):
            self.assertEqual(
                subprocess.run([os.environ["HINGEFIT"], *arguments], capture_output=True).returncode, 2
            )
            self.assertFalse(os.path.exists("refused"))


if __name__ == "__main__":
    unittest.main()
