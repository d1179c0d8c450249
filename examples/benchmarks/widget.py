"""How long the widget keeps a person waiting, in a pool of 100,000 embeddings."""

import tempfile
import time
from pathlib import Path

import numpy as np
from common import figure, seconds

from skadanorm.labeling import LabelPool

N_CLASSES, N_FEATURES = 10, 384
# Faster than anyone reads, so that most answers come while a round is running.
SECONDS_A_ROW = 0.3
POLL_SECONDS = 0.15  # as in the widget's script


def wait_for_row(widget, message):
    """Send what the browser would, until a row is on its way back."""
    widget._handle(message)
    while widget._card is None:
        if widget._state["error"] or not widget._state["isBusy"]:
            raise RuntimeError(f"No row came: {widget._state}")
        time.sleep(POLL_SECONDS)
        widget._handle({"do": "poll"})


def waits(data):
    """From the moment that an answer is due, through the file, to the next row.

    The round's thread may hold the interpreter's lock then, which counts as waiting.
    """
    from skadanorm.labeling import LabelWidget

    n_rows, rng = data.rows(100_000), np.random.default_rng(0)
    centers = 0.3 * rng.standard_normal((N_CLASSES, N_FEATURES), np.float32)
    y = rng.integers(N_CLASSES, size=n_rows)
    X = centers[y] + rng.standard_normal((n_rows, N_FEATURES), np.float32)
    texts = [f"Text {row}. " * 20 for row in range(n_rows)]
    pool = LabelPool(X, random_state=0)
    tasks = {
        "Label": ({"do": "switch", "mode": "label"}, 300),
        "Find": ({"do": "find", "name": str(y[0])}, 100),
        "Check": ({"do": "switch", "mode": "check"}, 100),
        "Audit": ({"do": "draw", "size": 101}, 100),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "answers.jsonl"
        widget = LabelWidget(
            pool.add(0, y[0]), texts, path=path, classes=range(N_CLASSES)
        )
        for task, (start, n_answers) in tasks.items():
            first, times = seconds(wait_for_row, widget, start), []
            for _ in range(data.rows(n_answers)):
                due = time.perf_counter() + SECONDS_A_ROW
                for _ in range(round(SECONDS_A_ROW / POLL_SECONDS) - 1):
                    time.sleep(POLL_SECONDS)
                    widget._handle({"do": "poll"})
                answer = {"do": "answer", "name": str(y[widget._card["row"]])}
                time.sleep(max(0, due - time.perf_counter()))
                wait_for_row(widget, answer)
                times.append(1000 * (time.perf_counter() - due))
            yield {
                "Task": task,
                "Rows": f"{n_rows:,}",
                "Answers": len(times),
                "First row (s)": figure(first, 2),
                "Next row, median (ms)": figure(np.median(times), 2),
                "Next row, longest (ms)": figure(max(times), 2),
            }


def tables(data):
    return {"widget_speed": waits(data)}
