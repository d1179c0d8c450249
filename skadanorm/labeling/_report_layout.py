"""A report's sentences and tables, and their two forms: plain text and HTML."""

import math
import textwrap
from collections.abc import Callable, Iterator
from html import escape
from typing import Any, TypeAlias

from sklearn.utils import Bunch

from skadanorm.labeling._threshold import rows_needed

Table: TypeAlias = list[list[str]]  # the first row names the columns
Block: TypeAlias = str | Table

TEXT_WIDTH = 80
SHOWN_ACCURACIES = 0.9, 0.95, 0.99


def as_text(report: Any) -> str:
    """Return paragraphs and aligned columns."""
    return "\n\n".join(
        textwrap.fill(block, TEXT_WIDTH) if isinstance(block, str) else _aligned(block)
        for block in _blocks(report)
    )


def as_html(report: Any) -> str:
    """Return paragraphs and tables, in which all text stays text."""
    parts = [
        f"<p>{escape(block)}</p>" if isinstance(block, str) else _html_table(block)
        for block in _blocks(report)
    ]
    # Jupyter would otherwise typeset what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _blocks(report: Any) -> Iterator[Block]:
    pool = report.with_guesses or report
    yield (
        f"Audit of the model of {pool.n_labels:,} labels: {pool.n_audited:,} rows "
        f"labeled, {pool.n_skipped:,} skipped."
    )
    if report.guess_accuracy:
        yield (
            f"The share of right guesses is {_figure(report.guess_accuracy)}. The next "
            "figures are about the pool's own answers, which use the guesses."
        )
    yield f"Accuracy {_figure(pool.accuracy)}. Brackets hold 90% intervals."
    yield [["class", "count", "precision", "recall"]] + [
        [
            str(label) if str(label).isprintable() else repr(label),
            _figure(figures.count, "{:,.0f}".format),
            _figure(figures.precision),
            _figure(figures.recall),
        ]
        for label, figures in pool.classes.items()
    ]
    yield from _thresholds(pool)
    if report.with_guesses:
        yield (
            "On new rows without a guess, the model's accuracy is "
            f"{_figure(report.accuracy)}, judged by {report.n_audited:,} of the "
            "audited rows."
        )
        yield next(_thresholds(report))
    if pool.n_skipped:
        yield (
            f"Audited rows that were skipped or passed over: {pool.n_skipped:,}. The "
            "intervals allow for any label on them, so label them to narrow the "
            "intervals."
        )
    if pool.n_uncovered:
        yield (
            "The audit does not cover the whole pool. Rows without a label that were "
            f"skipped before it or added after it: {pool.n_uncovered:,}. The counts "
            "allow for any label on them, and the other figures leave them out. A new "
            "audit covers all rows that are not skipped."
        )
    if report._is_other:
        yield (
            "The model was solved again from the same labels, and may differ from that "
            "of an earlier report. These figures and thresholds hold for this report's "
            "model only."
        )


def _thresholds(report: Any) -> Iterator[Block]:
    """Yield their table, what to do with the last, and what would give one more."""
    rows = [
        [
            f"{x:.0%}",
            _threshold(report.threshold(x)),
            f"{report.share_automated(x):.0%}",
        ]
        for x in SHOWN_ACCURACIES
    ]
    yield [["accuracy wanted", "threshold", "rows automated"], *rows]
    for accuracy, at, share in [row for row in rows if row[1] != "none"][-1:]:
        yield (
            f"To be {accuracy} right, accept the model's class where its probability "
            f"is at least {at}, as in {share} of the rows, and leave any others to a "
            "person."
        )
    for wanted in [x for x in SHOWN_ACCURACIES if math.isinf(report.threshold(x))][:1]:
        remedy = "more audited rows would not show it either"
        most = len(report._confidences)
        if size := rows_needed(report._is_wrong, report._can_cut, wanted, most):
            n = size - len(report._audited) * report._goes_on
            about = f"about {round(n, 2 - len(str(n))):,}"
            audit = "{} more audited rows" if n < size else "a new audit of {} rows"
            remedy = f"{audit.format(about)} would show it of some"
        yield (
            f"No rows are shown to be {wanted:.0%} right. At this rate of errors, "
            f"{remedy}."
        )


def _threshold(value: float) -> str:
    """Round up, so that a threshold copied from the table lets no more rows pass."""
    return "none" if math.isinf(value) else f"{math.ceil(value * 1e4) / 1e4:.4f}"


def _share(value: float) -> str:
    """Round to two digits, or to three where two would claim none or all."""
    is_near_end = 0 < min(value, 1 - value) < 0.005
    return f"{value:.3f}" if is_near_end else f"{value:.2f}"


def _figure(figure: Bunch, form: Callable[[float], str] = _share) -> str:
    estimate = "?" if math.isnan(figure.estimate) else form(figure.estimate)
    return f"{estimate} ({form(figure.low)} to {form(figure.high)})"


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
