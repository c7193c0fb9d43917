#!/usr/bin/env python3
"""Runs a command with a cap on its heap, and on how much of a file stays in memory.

It evicts the file's oldest pages, as a real shortage would, with no control group. Needs root.
"""

import argparse
import ctypes
import mmap
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

LIBC = ctypes.CDLL(None, use_errno=True)
PIDFD_OPEN = 434
PROCESS_MADVISE = 440
MADV_PAGEOUT = 21
PAGE = mmap.PAGESIZE
MIB = 1 << 20


def cached_pages(mapped: np.memmap) -> NDArray[np.bool_]:
    pages = np.empty(-(-mapped.size // PAGE), np.uint8)
    if LIBC.mincore(mapped.ctypes.data_as(ctypes.c_void_p), ctypes.c_size_t(mapped.size), pages.ctypes) != 0:
        raise OSError(ctypes.get_errno(), "mincore")
    return (pages & 1).astype(np.bool_)


def evict(pages: NDArray[np.bool_], path: Path, pid: int) -> None:
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    addresses = [int(line.split("-")[0], 16) for line in maps if line.endswith(str(path))]
    edges = np.flatnonzero(np.diff(pages, prepend=False, append=False)) * PAGE
    process = LIBC.syscall(PIDFD_OPEN, pid, 0)
    with path.open("rb") as file:
        for start, end in edges.reshape(-1, 2).tolist():
            for address in addresses:
                span = (ctypes.c_size_t * 2)(address + start, end - start)
                LIBC.syscall(PROCESS_MADVISE, process, span, ctypes.c_size_t(1), MADV_PAGEOUT, 0)
            os.posix_fadvise(file.fileno(), start, end - start, os.POSIX_FADV_DONTNEED)
    os.close(process)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mebibytes", type=int)
    parser.add_argument("file", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    path, cap = arguments.file.resolve(), arguments.mebibytes * MIB
    mapped = np.memmap(path, np.uint8, "r")
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    start, peak = time.perf_counter(), 0
    ages = np.zeros(len(cached_pages(mapped)), np.int32)
    pid = subprocess.Popen(["prlimit", f"--data={cap}", *arguments.command]).pid
    while (ending := os.wait4(pid, os.WNOHANG))[0] == 0:
        ages = (ages + 1) * cached_pages(mapped)
        cached = ages[ages > 0]
        peak = max(peak, len(cached) * PAGE)
        # Well short of the cap, since the command goes on reading meanwhile.
        if (kept := cap // 2 // PAGE) < len(cached):
            evict(ages >= np.partition(cached, kept)[kept], path, pid)
        time.sleep(0.002)
    _, status, usage = ending
    passes = usage.ru_inblock * 512 / mapped.size
    print(
        f"{time.perf_counter() - start:.1f} s; at most {peak / MIB:.0f} MiB of the file cached and "
        f"{usage.ru_maxrss / 1024:.0f} MiB resident; read the file {passes:.2f} times"
    )
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    raise SystemExit(main())
