"""Every public class, method and function has a full numpydoc docstring."""

import importlib
import inspect
from functools import cached_property

import pytest

from .test_public_names import MODULES

validation = pytest.importorskip("numpydoc.validate")

# As in scikit-learn, a summary follows the opening quotes and a single result has a
# name. A longer summary and See Also are for where there is something to say.
OPTIONAL = {"GL01", "RT02", "ES01", "SA01"}
# An attribute needs only its summary, which may close its own line.
OPTIONAL_IN_ATTRIBUTES = OPTIONAL | {"GL02", "EX01", "RT01"}


def members(kind):
    """Yield the public methods and properties that this package wrote for a class."""
    for name in dir(kind):
        owner = next((base for base in kind.__mro__ if name in vars(base)), object)
        if name.startswith("_") or not owner.__module__.startswith("skadanorm"):
            continue
        if isinstance(vars(owner)[name], property | cached_property):
            yield name, OPTIONAL_IN_ATTRIBUTES
        elif callable(getattr(kind, name)) and not name.endswith("_request"):
            yield name, OPTIONAL


def public_names():
    for path in "skadanorm", *(f"skadanorm.{module}" for module in MODULES):
        module = importlib.import_module(path)
        for name in module.__all__:
            yield f"{path}.{name}", OPTIONAL
            if inspect.isclass(kind := getattr(module, name)):
                for member, optional in members(kind):
                    yield f"{path}.{name}.{member}", optional


NAMES = dict(public_names())


def test_methods_and_attributes_are_among_the_names():
    s3vm = "skadanorm.BudgetedS3VMClassifier"
    assert {s3vm, f"{s3vm}.predict", f"{s3vm}.gamma_"} <= NAMES.keys()


@pytest.mark.parametrize("name", NAMES)
def test_numpydoc_finds_no_fault(name):
    errors = validation.validate(name)["errors"]
    errors = [error for error in errors if error[0] not in NAMES[name]]
    assert errors == []
