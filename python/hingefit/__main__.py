"""Hands over to the command line's program."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and a program that it starts would too.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("hingefit-cli"), ["hingefit", *sys.argv[1:]])


if __name__ == "__main__":
    main()
