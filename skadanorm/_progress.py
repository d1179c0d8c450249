"""Progress of a fit, told to `verbose` and to scikit-learn's callbacks (1.9+)."""

import time
from collections.abc import Callable
from typing import Any

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Before scikit-learn 1.9 there are no callbacks to set."""

    def with_callbacks(method: Any) -> Any:
        return method


__all__ = ["CallbackSupportMixin", "Progress", "with_callbacks"]


class Progress:
    """One fit as a sequence of steps. Create it inside a `with_callbacks` method.

    X, y and sample_weight are what callbacks score on; each may be a function that
    returns the value, to be called only if a callback asks.
    """

    def __init__(
        self, estimator: Any, n_steps: int | None, X: Any, y: Any, sample_weight: Any
    ) -> None:
        self._verbose = estimator.verbose
        self._name = type(estimator).__name__
        self._started = time.perf_counter()
        self._arguments = {"estimator": estimator, "X": X, "y": y}
        if sample_weight is not None:
            self._arguments["metadata"] = lambda: {
                "sample_weight": sample_weight()
                if callable(sample_weight)
                else sample_weight
            }
        self._fit = self._step = None
        if hasattr(estimator, "_init_callback_context"):
            self._fit = estimator._init_callback_context(max_subtasks=n_steps)
            self._fit.call_on_fit_task_begin(**self._arguments)

    def begin_step(self, name: str) -> None:
        """Announce a step, such as an epoch."""
        if self._fit is not None:
            self._step = self._fit.subcontext(task_name=name)
            self._step.call_on_fit_task_begin(**self._arguments)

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
            reconstruction_attributes=attributes, **self._arguments
        )

    def finish(self) -> None:
        """Close the fit, once the estimator holds its fitted attributes."""
        if self._fit is not None:
            self._fit.call_on_fit_task_end(
                reconstruction_attributes={}, **self._arguments
            )
