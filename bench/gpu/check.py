#!/usr/bin/env python3
"""Builds, tests and times hingefit on this machine's GPU, and writes a report and a log for each stage.

    check.py                every stage, in under 10 minutes
    check.py sweep speed    only these, which then share all of the time

A stage that fails or runs out of time does not stop the others. The exit status is 1 if any did.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from pack import PACK, ROOT

sys.path.append(str(ROOT / "bench"))
from compare import TABLES  # noqa: E402

Command = Sequence[object]


@dataclass
class Stage:
    """Runs commands against a deadline, and keeps what went wrong and what belongs in the report."""

    args: argparse.Namespace
    log: IO[str]
    deadline: float
    problems: list[str] = field(default_factory=list)
    report: str = ""

    def run(self, *commands: Command) -> str:
        """Runs the commands side by side, and returns what they wrote."""
        start = self.log.tell()
        started = []
        for command in commands:
            words = [str(word) for word in command]
            print("$", *words, file=self.log, flush=True)
            if shutil.which(words[0]) is None:
                self.problems.append(f"there is no {Path(words[0]).name}")
                continue
            process = subprocess.Popen(words, stdout=self.log, stderr=self.log, start_new_session=True)
            started.append((Path(words[words[0] == sys.executable]).name, process))
        try:
            for name, process in started:
                if status := process.wait(max(0, self.deadline - time.monotonic())):
                    self.problems.append(f"{name} ended with status {status}")
        except subprocess.TimeoutExpired:
            self.problems.append("out of time")
        finally:
            for _, process in started:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
        self.log.seek(start)
        return self.log.read()

    def program(self, path: str) -> Path:
        return Path(self.args.build) / path


def lines_matching(pattern: str, text: str) -> str:
    return "\n".join(line for line in text.splitlines() if re.match(pattern, line))


def ask_driver(fields: str) -> str:
    if shutil.which("nvidia-smi") is None:
        return ""
    command = ["nvidia-smi", "--id=0", f"--query-gpu={fields}", "--format=csv,noheader"]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else ""


def build(stage: Stage) -> None:
    capability = ask_driver("compute_cap").replace(".", "") or "90"
    settings = {
        "CMAKE_CUDA_ARCHITECTURES": f"{capability}-real",
        "CMAKE_CUDA_FLAGS": "-lineinfo",
        "CMAKE_PREFIX_PATH": PACK,
        "HINGEFIT_TESTS": "ON",
        "HINGEFIT_BENCHMARKS": "ON",
        "HINGEFIT_EMULATOR": "OFF",
        "HINGEFIT_MPI": "OFF",
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    stage.run(["cmake", "-S", ROOT, "-B", stage.args.build, "-G", "Ninja", *options])
    targets = ["cuda_gpu_test", "hingefit_cli", "gpu_sweep", "gpu_kernels", "gpu_interfaces"]
    stage.run(["cmake", "--build", stage.args.build, "--target", *targets, "--", "-k", "0"])


def require_tests_ran(stage: Stage, output: str) -> None:
    if "no usable GPU" in output:
        stage.problems.append("no usable GPU")
    summary = lines_matching(r"\[  (PASSED|FAILED|SKIPPED ] \d)|=+ .*SUMMARY", output)
    stage.report = f"```\n{summary}\n```"


def test(stage: Stage) -> None:
    # A fault in a kernel spoils the rest of its process, so each engine gets its own.
    groups = [
        "Instructions.*",
        "*/layered_*",
        "*/fused_*",
        "*/resident_*",
        "*/spread_*",
        "*/tiled_*",
        "Nccl.*",
    ]
    program = stage.program("tests/cuda/cuda_gpu_test")
    filters = [*groups, "-" + ":".join(groups)]
    require_tests_ran(stage, "".join(stage.run([program, f"--gtest_filter={each}"]) for each in filters))


def sanitize(stage: Stage) -> None:
    small_cases = "--gtest_filter=*Conformance.Trains/*fp16:*Conformance.Trains/*fp32:*Warpgroups*"
    ours_only = ["--kernel-name", "kns=run_kernel"]
    tests = ["--error-exitcode", "1", stage.program("tests/cuda/cuda_gpu_test"), small_cases]
    # Before Compute Sanitizer 2026.1 (CUDA 13.2), racecheck takes warpgroup barriers for races.
    racecheck = ["racecheck", "--force-synchronization-limit", "1", *ours_only]
    tools = (["memcheck"], racecheck, ["synccheck", *ours_only])
    require_tests_ran(stage, stage.run(*(["compute-sanitizer", "--tool", *tool, *tests] for tool in tools)))


def sweep(stage: Stage) -> None:
    output = "| layers | batch | engine | µs a step as planned | best found | by `--tuning` |\n"
    output += "| --- | --- | --- | --- | --- | --- |\n"
    for shape in TABLES["cuda"]:
        settings = [shape.precision, shape.activation, shape.batch, shape.models, *shape.layers]
        output += stage.run([stage.program("bench/gpu/gpu_sweep"), *settings])
    stage.report = lines_matching(r"\| ", output)


def kernels(stage: Stage) -> None:
    output = stage.run([stage.program("bench/gpu/gpu_kernels"), "--benchmark_min_time=0.05"])
    stage.report = "```\n" + lines_matching(r"Benchmark |\S+/real_time", output) + "\n```"


def interfaces(stage: Stage) -> None:
    output = stage.run([stage.program("bench/gpu/gpu_interfaces"), 256, 65536, 10**7])
    stage.report = "Microseconds a call.\n\n" + lines_matching(r"\| ", output)


def speed(stage: Stage) -> None:
    command = [sys.executable, ROOT / "bench/compare.py", "--device", "cuda", "--seconds", "0.5"]
    command += ["--hingefit", stage.program("bin/hingefit"), "--peers", stage.args.peers]
    command += ["--autotune"] if stage.args.autotune else ["--timeout", "150"]
    command += ["--together", "8"]
    table, _, summary = lines_matching(r"\| |Geometric", stage.run(command)).partition("Geometric")
    stage.report = f"Million samples a second.\n\n{table}\n" + (f"Geometric{summary}" if summary else "")


def train_report(stage: Stage, *options: object) -> dict[str, Any]:
    command = [stage.program("bin/hingefit"), "train", *options, "--output", os.devnull, "--json"]
    report: dict[str, Any] = json.loads(lines_matching(r"\{", stage.run(command)))
    return report


def synthetic(stage: Stage) -> None:
    train = "--synthetic teacher --inputs 64 --epochs 1 --preset plain --hidden 64,64,64 --activation relu"
    bench = [stage.program("bin/hingefit"), "bench", "--layers", "64,64,64,64,1", "--shuffle", "--json"]
    for precision in ("fp32", "fp16"):
        options = ["--batch-size", "16384", "--device", "cuda", "--precision", precision]
        # The difference of two runs leaves out the start.
        short, long = (train_report(stage, *train.split(), *options, "--rows", n) for n in (10**8, 10**9))
        made = (long["rows"] - short["rows"]) / (long["seconds"] - short["seconds"])
        held = json.loads(lines_matching(r"\{", stage.run([*bench, *options, "--seconds", "1"])))
        share = made / held["samples_per_second"]
        stage.report += (
            f"In {precision}, rows made on the GPU train at {share:.0%} of the speed of held rows.\n"
        )


def commands(stage: Stage) -> None:
    """Whole commands with no options, which the GPU must not slow down."""
    program = stage.program("bin/hingefit")
    stage.report = "| rows | command | `--device auto`, s | `--device cpu`, s |\n| --- | --- | --- | --- |\n"
    with tempfile.TemporaryDirectory() as folder:
        data, model = f"{folder}/rows.npy", f"{folder}/model"

        def seconds(command: Command, device: str) -> str:
            start, problems = time.monotonic(), len(stage.problems)
            stage.run([program, *command, "--device", device])
            return f"{time.monotonic() - start:.2f}" if len(stage.problems) == problems else "failed"

        for rows in (256, 65536, 10**7):
            stage.run([program, "synth", "teacher", "--rows", rows, "--output", data])
            for command in (
                ["train", data, "--output", model],
                ["predict", model, data, "--output", os.devnull],
            ):
                stage.report += (
                    f"| {rows} | {command[0]} | {seconds(command, 'auto')} | {seconds(command, 'cpu')} |\n"
                )


# Each stage's share of the time. What one leaves over goes to those after it.
STAGES: dict[Callable[[Stage], None], float] = {
    build: 0,
    test: 7,
    sanitize: 8,
    sweep: 5,
    kernels: 4,
    interfaces: 3,
    synthetic: 2,
    commands: 4,
    speed: 14,
}


def borrow_libraries_from_pytorch() -> None:
    """A machine set up for PyTorch may have nvcc, but cuBLAS and NCCL only as Python packages."""
    found = importlib.util.find_spec("nvidia")
    for folder in (found.submodule_search_locations or []) if found else []:
        for package in (f"{folder}/cu13", f"{folder}/nccl"):
            extra = {"CXXFLAGS": f" -idirafter {package}/include", "LD_LIBRARY_PATH": f":{package}/lib"}
            for name, value in extra.items():
                os.environ[name] = (os.environ.get(name, "") + value).lstrip(": ")


def parse_arguments() -> argparse.Namespace:
    names = [stage.__name__ for stage in STAGES]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(names))
    parser.add_argument("--build", type=Path, default=ROOT / "build-gpu", help="default: build-gpu")
    parser.add_argument("--output", type=Path, help="default: report, in the build folder")
    parser.add_argument("--seconds", type=float, default=570, help="for all the stages together")
    parser.add_argument("--peers", default="jax-unrolled,torch-compile,tcnn-jit", help="as for compare.py")
    parser.add_argument("--autotune", action="store_true", help="as for compare.py; needs more --seconds")
    args = parser.parse_args()
    if unknown := set(args.stages) - set(names):
        parser.error(f"no stage is called {', '.join(unknown)}")
    args.stages = args.stages or names
    if not (args.build / "bin/hingefit").exists():
        args.stages.append("build")
    args.output = args.output or args.build / "report"
    return args


def main() -> int:
    args = parse_arguments()
    args.output.mkdir(parents=True, exist_ok=True)
    borrow_libraries_from_pytorch()
    end = time.monotonic() + args.seconds
    waiting = [run for run in STAGES if run.__name__ in args.stages]
    summary = f"# GPU check\n\n{ask_driver('name,memory.total,driver_version') or 'No GPU was found.'}\n\n"
    summary += "| stage | seconds | result |\n| --- | --- | --- |\n"
    details, passed = "", True
    for index, run in enumerate(waiting):
        name, start = run.__name__, time.monotonic()
        print(f"{name}...", file=sys.stderr, flush=True)
        # Nothing can run without the build, so it may take what it needs.
        share = 1 if run is build else STAGES[run] / sum(STAGES[later] for later in waiting[index:])
        with open(args.output / f"{name}.log", "a+", errors="replace") as log:
            log.truncate(0)
            log.seek(0)
            stage = Stage(args, log, deadline=start + share * (end - start))
            run(stage)
        passed = passed and not stage.problems
        result = "; ".join(dict.fromkeys(stage.problems)) or "passed"
        summary += f"| {name} | {time.monotonic() - start:.0f} | {result} |\n"
        details += f"\n## {name}\n\n{stage.report}\n" if stage.report else ""
        (args.output / "report.md").write_text(summary + details)
    print(f"{details}\n{summary}\nThe report and the logs are in {args.output}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
