"""Fast fully connected networks: scikit-learn estimators, and `hingefit.torch.MLP`."""

from typing import TYPE_CHECKING, Any

from hingefit._core import __version__
from hingefit._messages import DataWarning

if TYPE_CHECKING:
    from hingefit._estimators import Classifier, Regressor, load

__all__ = ["Classifier", "DataWarning", "Regressor", "__version__", "load"]


# The estimators import scikit-learn if it is there, which takes a second.
def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'hingefit' has no attribute {name!r}")
    from hingefit import _estimators

    return getattr(_estimators, name)


def __dir__() -> list[str]:
    return __all__
