#!/usr/bin/env python3
"""Fails if a kernel uses local memory, or has lost its tensor-core instructions or its 16-byte stores,
or if the compiler has made its warpgroup matmuls wait for one another.

    machine_code.py CUOBJDUMP LIBRARY...

Prints each kernel's registers and its counts of the instructions that bound its speed.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

# The kernels that must multiply on tensor cores, by their demangled names.
MATRIX_KERNELS = re.compile(r"fused::\w+<(__half|__nv_bfloat16|SplitFloat)")
# Those bound by memory. nvcc splits their stores if it loses sight of the alignment.
STREAMING_KERNELS = re.compile(
    r"SumAndUpdate|Gather|Activate|::Backward|NarrowHead|LossAndGrads|MultiplyAndUpdate|TiledLayers"
)
SHOWN = ("HGMMA", "HMMA", "FFMA", "MUFU", "LDSM", "LDS", "STS", "LDG", "LDGSTS", "STG", "BAR", "LDL", "STL")

Kernel = tuple[int, str]  # compute capability, mangled name


def sections(cuobjdump: Path, flag: str, library: str) -> dict[Kernel, str]:
    # cuobjdump looks for nvdisasm on the path.
    path = {"PATH": f"{cuobjdump.parent}{os.pathsep}{os.environ['PATH']}"}
    text = subprocess.check_output([cuobjdump, flag, library], text=True, env=os.environ | path)
    found = {}
    for image in text.split("Fatbin elf code:")[1:]:
        capability = int(re.findall(r"arch = sm_(\d+)", image)[0])
        parts = re.split(r"Function :? ?(\w+)", image)
        for name, body in zip(parts[1::2], parts[2::2], strict=True):
            if "run_kernel" in name:
                found[capability, name] = body
    return found


def readable(mangled: str) -> str:
    name = subprocess.check_output(["c++filt", mangled], text=True).replace("hingefit::cuda::", "")
    return str(re.findall(r"run_kernel<(.*?) ?>\(", name)[0])


def faults(capability: int, name: str, stack: int, counts: Counter[str]) -> list[str]:
    found = []
    if stack or counts["LDL"] or counts["STL"]:
        found.append(f"{name} uses {stack} bytes of local memory on sm_{capability}")
    if MATRIX_KERNELS.search(name) and not (counts["HMMA"] or counts["HGMMA"]):
        found.append(f"{name} has no tensor-core instructions on sm_{capability}")
    if "Warpgroup" in name and counts["WARPGROUP.DEPBAR"] >= counts["HGMMA"]:
        found.append(f"{name} has no warpgroup matmuls that overlap")
    if STREAMING_KERNELS.search(name) and not counts["STG.E.128"]:
        found.append(f"{name} has no 16-byte stores on sm_{capability}")
    return found


def check(cuobjdump: Path, library: str) -> list[str]:
    usage = sections(cuobjdump, "--dump-resource-usage", library)
    code = sections(cuobjdump, "--dump-sass", library)
    problems = [] if code else ["no kernels were found"]
    print(f"{'kernel':70} sm  regs   all" + "".join(f"{opcode:>7}" for opcode in SHOWN))
    for (capability, mangled), text in code.items():
        name = readable(mangled)
        if capability < 80 and "fused::" in name:
            continue  # They only trap there, and no plan uses them.
        registers, stack = map(int, re.findall(r"REG:(\d+) STACK:(\d+)", usage[capability, mangled])[0])
        counts = Counter(re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w+ )?([A-Z0-9]+)", text))
        columns = "".join(f"{counts[opcode]:7}" for opcode in SHOWN)
        print(f"{name:70} {capability:<3} {registers:4} {counts.total():5}{columns}")
        for variant in ("STG.E.128", "WARPGROUP.DEPBAR"):
            counts[variant] = text.count(variant)
        problems += faults(capability, name, stack, counts)
    return problems


def main() -> None:
    cuobjdump = Path(sys.argv[1])
    if problems := [problem for library in sys.argv[2:] for problem in check(cuobjdump, library)]:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
