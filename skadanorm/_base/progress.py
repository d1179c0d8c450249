"""Progress of a fit, told to `verbose` and to scikit-learn's callbacks (1.9+)."""

import time
from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import process_routing

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Before scikit-learn 1.9 there are no callbacks to set."""

    def with_callbacks(method: Any) -> Any:
        return method


__all__ = ["CallbackSupportMixin", "Progress", "with_callbacks"]

# From scikit-learn 1.10 on, an estimator routes metadata to its callbacks.
_CAN_ROUTE = hasattr(CallbackSupportMixin, "get_metadata_routing")


class Progress:
    """One fit as a sequence of steps. Create it inside a `with_callbacks` method.

    X, y and the metadata are what callbacks score on. X and y may be functions that
    return the value, to be called only if a callback asks.
    """

    def __init__(
        self,
        estimator: Any,
        n_steps: int | None,
        X: Any,
        y: Any,
        metadata: dict[str, Any],
    ) -> None:
        self._verbose = estimator.verbose
        self._name = type(estimator).__name__
        self._started = time.perf_counter()
        self._at_begin, self._at_end = (
            {"estimator": estimator, "X": X, "y": y, "metadata": routed or None}
            for routed in _route(estimator, metadata)
        )
        self._fit = self._step = None
        if hasattr(estimator, "_init_callback_context"):
            self._fit = estimator._init_callback_context(max_subtasks=n_steps)
            self._fit.call_on_fit_task_begin(**self._at_begin)

    def begin_step(self, name: str) -> None:
        """Announce a step, such as an epoch."""
        if self._fit is not None:
            self._step = self._fit.subcontext(task_name=name)
            self._step.call_on_fit_task_begin(**self._at_begin)

    def end_step(
        self, summary: str, attributes: Callable[[], dict[str, Any]] | None = None
    ) -> bool:
        """Close the step, and return whether a callback asks to stop.

        `attributes` returns what makes a copy of the estimator ready to predict.
        """
        if self._verbose:
            elapsed = time.perf_counter() - self._started
            print(f"[{self._name}] {summary} ({elapsed:.2f} s)", flush=True)
        return self._step is not None and self._step.call_on_fit_task_end(
            reconstruction_attributes=attributes, **self._at_end
        )

    def finish(self) -> None:
        """Close the fit, once the estimator holds its fitted attributes."""
        if self._fit is not None:
            self._fit.call_on_fit_task_end(reconstruction_attributes={}, **self._at_end)


def _route(estimator: Any, metadata: dict[str, Any]) -> tuple[Any, Any]:
    """Return the metadata for the callbacks' hooks at a task's beginning and end."""
    if metadata and _CAN_ROUTE and get_config()["enable_metadata_routing"]:
        routed = process_routing(estimator, "fit", **metadata)["callback"]
        return routed["on_fit_task_begin"], routed["on_fit_task_end"]
    if unexpected := sorted(metadata.keys() - {"sample_weight"}):
        raise TypeError(
            f"{type(estimator).__name__}.fit got unexpected arguments {unexpected}. "
            "Metadata for callbacks needs scikit-learn 1.10 or later and "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    return metadata, metadata
