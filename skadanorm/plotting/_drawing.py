"""What the displays share of matplotlib, which is imported on first use."""

from typing import Any, Self

import numpy as np

from skadanorm._base.typing import Array


class Display:
    """The last step of every picture."""

    def _finish(self, ax: Any) -> Self:
        """Add a grid and a legend that names each kind of curve once; keep the axes."""
        ax.grid(alpha=0.3)
        handles, labels = ax.get_legend_handles_labels()
        if by_label := dict(zip(labels, handles, strict=True)):
            ax.legend(by_label.values(), by_label.keys())
        self.ax_, self.figure_ = ax, ax.figure
        return self


def pyplot() -> Any:
    """Return matplotlib.pyplot, or say how to install it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "skadanorm.plotting needs matplotlib: pip install 'skadanorm[plot]'."
        ) from error
    return plt


def one_axes(ax: Any) -> Any:
    """Return `ax`, or the axes of a new figure."""
    return pyplot().subplots(layout="constrained")[1] if ax is None else ax


def three_axes(ax: Any) -> Array:
    """Return the three axes given, those of a new figure, or one subplot divided."""
    if ax is None:
        return pyplot().subplots(1, 3, figsize=(11, 3.6), layout="constrained")[1]
    axes = np.ravel(ax)
    if len(axes) == 3:
        return axes
    if len(axes) != 1 or axes[0].get_subplotspec() is None:
        raise ValueError(f"ax must be one subplot or three axes, got {ax!r}.")
    first = axes[0]
    # A layout engine makes room for the labels by itself.
    gap = None if first.figure.get_layout_engine() else 0.5
    cells = first.get_subplotspec().subgridspec(1, 3, wspace=gap)
    first.set_subplotspec(cells[0])
    return np.array([first, *(first.figure.add_subplot(cells[i]) for i in (1, 2))])


def draw_band(ax: Any, x: Array, values: Array, style: str, label: str | None) -> Any:
    """Draw the mean and spread of each row of `values`, over a logarithmic axis."""
    mean, spread = values.mean(axis=1), values.std(axis=1)
    (line,) = ax.plot(x, mean, style, label=label)
    ax.fill_between(
        x, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0
    )
    ax.set_xscale("log")
    plain_ticks(ax.xaxis)
    return line


def plain_ticks(axis: Any) -> None:
    """Mark a logarithmic axis with round numbers, in place of powers of ten."""
    axis.set_major_locator(pyplot().LogLocator(subs=[1, 2, 5]))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(pyplot().NullLocator())


def compare_errors(ax: Any, x: Array, xlabel: str, curves: dict[str, Array]) -> Any:
    """Draw two named tables of test errors, the second dashed; return their lines."""
    lines = [
        draw_band(ax, x, np.multiply(errors, 100), style, label)
        for (label, errors), style in zip(curves.items(), ("o-", "s--"), strict=True)
    ]
    ax.set(xlabel=xlabel, ylabel="Test error (%)")
    start_at_zero(ax)
    return lines


def start_at_zero(ax: Any) -> None:
    """Let the vertical axis run from 0 to just above all that is drawn."""
    ax.set_ylim(0, 1.05 * ax.dataLim.y1 or 1)
