"""A report's sentences and tables, and their two forms: plain text and HTML."""

import math
import textwrap
from collections.abc import Callable
from html import escape
from typing import Any, TypeAlias

from sklearn.utils import Bunch

Table: TypeAlias = list[list[str]]  # the first row names the columns
Block: TypeAlias = str | Table

TEXT_WIDTH = 80
OTHER_MODEL = (
    "The model was solved again from the same labels, and may differ from that of an "
    "earlier report. These figures and thresholds hold for this report's model only."
)


def heading(n_labels: int, n_audited: int, n_skipped: int) -> str:
    """Name the model and its audit."""
    return (
        f"Audit of the model of {n_labels:,} labels: {n_audited:,} rows labeled, "
        f"{n_skipped:,} skipped."
    )


def about_guesses(accuracy: Bunch | None) -> list[str]:
    """State how good the guesses are, if there are any."""
    if accuracy is None:
        return []
    return [
        f"The share of right guesses is {_figure(accuracy, _share)}. The next figures "
        "are about the pool's own answers, which use the guesses."
    ]


def without_guesses(accuracy: Bunch, n_audited: int) -> str:
    """Introduce the figures of the model that sees no guess."""
    return (
        "On new rows without a guess, the model's accuracy is "
        f"{_figure(accuracy, _share)}, judged by {n_audited:,} of the audited rows."
    )


def accuracy_line(accuracy: Bunch) -> str:
    """State the accuracy."""
    return f"Accuracy {_figure(accuracy, _share)}. Brackets hold 90% intervals."


def class_table(classes: dict[Any, Bunch]) -> Table:
    """Give each class a row."""
    return [["class", "count", "precision", "recall"]] + [
        [
            str(label) if str(label).isprintable() else repr(label),
            _figure(figures.count, "{:,.0f}".format),
            _figure(figures.precision, _share),
            _figure(figures.recall, _share),
        ]
        for label, figures in classes.items()
    ]


def threshold_table(thresholds: list[tuple[float, float, float]]) -> Table:
    """Give each accuracy a row, with its threshold and the share that it automates."""
    return [["accuracy wanted", "threshold", "rows automated"]] + [
        [f"{accuracy:.0%}", _threshold(at), f"{share:.0%}"]
        for accuracy, at, share in thresholds
    ]


def what_to_do(thresholds: list[tuple[float, float, float]]) -> list[str]:
    """Spell out the last row of that table that has a threshold."""
    return [
        f"To be {accuracy:.0%} right, accept the model's class where its probability "
        f"is at least {_threshold(at)}, as in {share:.0%} of the rows, and leave any "
        "others to a person."
        for accuracy, at, share in thresholds
        if math.isfinite(at)
    ][-1:]


def advice(accuracy: float, size: int, n_kept: int) -> str:
    """Say what would give a threshold: an audit of this size, if it is not 0."""
    if size == 0:
        remedy = "At this rate of errors, more audited rows would not show it either."
    else:
        n_more = size - n_kept
        rows = f"about {round(n_more, 2 - len(str(n_more))):,}"
        audit = f"{rows} more audited rows" if n_kept else f"a new audit of {rows} rows"
        remedy = f"At this rate of errors, {audit} would show it of some."
    return f"No rows are shown to be {accuracy:.0%} right. {remedy}"


def warnings(n_skipped: int, n_uncovered: int) -> list[str]:
    """Say which rows make the intervals wide."""
    skipped = (
        f"Audited rows that were skipped or passed over: {n_skipped:,}. The intervals "
        "allow for any label on them, so label them to narrow the intervals."
    )
    uncovered = (
        "The audit does not cover the whole pool. Rows without a label that were "
        f"skipped before it or added after it: {n_uncovered:,}. The counts allow for "
        "any label on them, and the other figures leave them out. A new audit covers "
        "all rows that are not skipped."
    )
    return [skipped] * (n_skipped > 0) + [uncovered] * (n_uncovered > 0)


def as_text(blocks: list[Block]) -> str:
    """Return paragraphs and aligned columns."""
    return "\n\n".join(
        textwrap.fill(block, TEXT_WIDTH) if isinstance(block, str) else _aligned(block)
        for block in blocks
    )


def as_html(blocks: list[Block]) -> str:
    """Return paragraphs and tables, in which all text stays text."""
    parts = [
        f"<p>{escape(block)}</p>" if isinstance(block, str) else _html_table(block)
        for block in blocks
    ]
    # Jupyter would otherwise typeset what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _figure(figure: Bunch, form: Callable[[float], str]) -> str:
    estimate = "?" if math.isnan(figure.estimate) else form(figure.estimate)
    return f"{estimate} ({form(figure.low)} to {form(figure.high)})"


def _threshold(value: float) -> str:
    """Round up, so that a threshold copied from the table lets no more rows pass."""
    return "none" if math.isinf(value) else f"{math.ceil(value * 1e4) / 1e4:.4f}"


def _share(value: float) -> str:
    """Round to two digits, or to three where two would claim none or all."""
    is_near_end = 0 < min(value, 1 - value) < 0.005
    return f"{value:.3f}" if is_near_end else f"{value:.2f}"


def _aligned(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
        for row in table
    )


def _html_table(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        inner = "".join(f"<{tag}><bdi>{escape(cell)}</bdi></{tag}>" for cell in cells)
        return f"<tr>{inner}</tr>"

    body = "".join(row(cells, "td") for cells in table[1:])
    return f"<table><thead>{row(table[0], 'th')}</thead><tbody>{body}</tbody></table>"
