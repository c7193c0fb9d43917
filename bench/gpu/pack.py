#!/usr/bin/env python3
"""Copies the project's dependencies into ./build-pack, for a GPU machine that cannot install them.

Run it on a Debian or Ubuntu machine that builds the project, then copy the checkout, with that folder, to a
machine of the same architecture whose system is no older. check.py uses the folder when it is there.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACK = ROOT / "build-pack"
LIMIT_MIB = 50
NOT_NEEDED_THERE = {"libboost-context-dev", "libopenmpi-dev"}


def output_of(*command: str) -> list[str]:
    return subprocess.check_output(command, text=True, cwd=ROOT).splitlines()


def packages() -> list[str]:
    listed = re.findall(r"^(?:build|test) (\S+-dev)$", (ROOT / "scripts/packages.txt").read_text(), re.M)
    return [name for name in listed if name not in NOT_NEEDED_THERE]


def files() -> set[Path]:
    """Each package's headers, libraries and CMake files, and the shared libraries that its links lead to."""
    listed = {Path(line) for line in output_of("dpkg-query", "--listfiles", *packages())}
    links = [str(path.resolve()) for path in listed if path.suffix == ".so" and path.is_symlink()]
    owners = {line.split(": ")[0] for line in output_of("dpkg-query", "--search", *links)}
    listed |= {Path(line) for line in output_of("dpkg-query", "--listfiles", *owners)}
    wanted = ("/usr/include", "/usr/lib", "/usr/share/cmake")
    return {path for path in listed if path.is_file() and any(map(path.is_relative_to, wanted))}


def main() -> None:
    shutil.rmtree(PACK, ignore_errors=True)
    size = sum((ROOT / name).stat().st_size for name in output_of("git", "ls-files"))
    for path in files():
        copy = PACK / path.relative_to("/usr")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
        size += copy.stat().st_size
    print(f"{PACK} and the source take {size / 2**20:.1f} MiB")
    if size > LIMIT_MIB * 2**20:
        sys.exit(f"that is over the limit of {LIMIT_MIB} MiB")


if __name__ == "__main__":
    main()
