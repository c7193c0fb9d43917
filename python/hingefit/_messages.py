"""What the library says, in Python's words."""

import os
import re
import sys
import time
import warnings

_RENAMED = {
    "--no-scaling": "scaling=False",
    "--parameter-group": "parameter_groups",
    "--task regression": "Regressor",
    "--task classification": "Classifier",
    "--interval": "coverage",
    "--probabilities": "predict_proba",
    "--seed": "random_state",
    "--target": "y",
    "--weights": "sample_weight",
}
_CHOICES = "loss|optimizer|output-activation|encoding|device|precision|split|effort"
_VERBS = "is|needs|names|takes|has|does|and|or"
# Quoted text is the user's, and stays as it is.
_OPTION = re.compile(
    rf'"[^"]*"|{"|".join(_RENAMED)}|--({_CHOICES}) (?!(?:{_VERBS})\b)([\w-]+)'
    r"|--missing (-?\d[\d.e+]*\d)|--([a-z][a-z\d-]*)"
)


class DataWarning(UserWarning):
    """Something in the data was left out, or is unlike what the model was trained on."""


def in_python_words(message: str) -> str:
    def reword(match: re.Match[str]) -> str:
        choice, value, missing, name = match.groups()
        if choice:
            return f"{choice.replace('-', '_')}={value!r}"
        if missing:
            return f"missing=[{missing}]"
        return name.replace("-", "_") if name else _RENAMED.get(match[0], match[0])

    return _OPTION.sub(reword, message)


def warn(message: str) -> None:
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(in_python_words(message), DataWarning, stacklevel=level)


class ProgressLine:
    """One line on standard error. Unless asked for, it waits a second, and needs someone to be looking."""

    def __init__(self, verbose: bool | None) -> None:
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.is_on = is_watched if verbose is None else verbose
        self.start = time.monotonic() + (0 if verbose else 1)
        self.width = 0

    def __call__(self, fit: int, fits: int, step: int, steps: int, loss: float) -> None:
        if time.monotonic() >= self.start:
            self.write(f"fit {fit} of {fits}: {step / max(steps, 1):.0%}, loss {loss:.4g}")

    def write(self, text: str) -> None:
        if text or self.width:
            print(f"\r{text:{self.width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self.width = len(text)
