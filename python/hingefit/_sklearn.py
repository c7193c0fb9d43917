"""scikit-learn's base classes, or what stands in for them where it is not installed."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

__all__ = ["BaseEstimator", "ClassifierMixin", "DataConversionWarning", "NotFittedError", "RegressorMixin"]

if TYPE_CHECKING or find_spec("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import DataConversionWarning, NotFittedError
else:
    DataConversionWarning = UserWarning

    class BaseEstimator: ...

    class ClassifierMixin: ...

    class RegressorMixin: ...

    class NotFittedError(ValueError, AttributeError): ...
