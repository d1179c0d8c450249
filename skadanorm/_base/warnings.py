"""Warnings that point at the caller's line, however deep they arise."""

import inspect
import warnings

# The last two wrap some of our functions in their own.
_OUR_MODULES = ("skadanorm.", "sklearn.callback.", "contextlib")
_LIBRARIES = ("skadanorm.", "sklearn.", "joblib.", "contextlib")


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Attribute the warning to the nearest frame outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_OUR_MODULES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def is_called_by(module: str) -> bool:
    """Whether this module's code made the call, with none of the user's in between."""
    frame = inspect.currentframe()
    while frame and (name := frame.f_globals.get("__name__", "")).startswith(
        _LIBRARIES
    ):
        if name == module:
            return True
        frame = frame.f_back
    return False
