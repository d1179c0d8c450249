"""Reads a stored estimator without the package, to see what the file holds."""

import io
import pickle


class _Raw:
    def __setstate__(self, state):
        self.state = state


class _Reader(pickle.Unpickler):
    def find_class(self, module, name):
        is_ours = module.startswith("skadanorm")
        return _Raw if is_ours else super().find_class(module, name)


def read_raw(stored):
    """Return the dict that the estimator's `__setstate__` would be given."""
    return _Reader(io.BytesIO(stored)).load().state
