"""The widget's Python half: it turns the browser's messages into actions."""

import json
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from skadanorm.labeling._project.project import Project
from skadanorm.labeling._widget.view import card_view, state_view


class LabelWidget(anywidget.AnyWidget):
    """Label a pool in a notebook, one row at a time.

    It also searches for a class, checks suspect labels, audits the model and shows the
    report. Every answer goes to the pool at once, so read ``pool.estimator_`` in
    another cell whenever you like. It needs the extra ``widget``. See :doc:`/widget`.

    Parameters
    ----------
    pool : LabelPool
        The pool to label. It may have labels already, and guesses.
    show : array-like of shape (n_samples,), data frame or callable
        What to show for each row of the pool, in the same order, or a function of the
        row's position that returns it: a text, a dict, or an image as an array, a
        Pillow image or a `pathlib.Path`. A data frame is shown row by row, without a
        column that holds the pool's guesses.
    path : str or path-like, default=None
        A file to which each answer is appended before the next row shows. If it
        exists, its answers are given to the pool; it recognises a row by what the row
        shows, so rows may have been added or reordered. With None, the answers are
        only in the pool, and end with the kernel.
    classes : list, default=None
        Classes to offer from the start, in the order of their number keys. More can be
        made in the widget.

    Attributes
    ----------
    pool : LabelPool
        The pool that was passed.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skadanorm.labeling import LabelPool, LabelWidget
    >>> digits = load_digits()
    >>> pool = LabelPool(digits.data[:200], random_state=0)
    >>> LabelWidget(pool, digits.images[:200], classes=range(10))
    <LabelWidget of 200 rows: 0 labeled>
    """

    __module__ = "skadanorm.labeling"

    _esm = Path(__file__).with_name("widget.js").read_text("utf-8")
    _css = Path(__file__).with_name("widget.css").read_text("utf-8")
    # Apart, so that an image is sent only once.
    _card = traitlets.Any().tag(sync=True)
    _state = traitlets.Dict().tag(sync=True)

    def __init__(
        self, pool: Any, show: Any, *, path: Any = None, classes: Any = None
    ) -> None:
        if not hasattr(pool, "_learner"):
            raise TypeError(f"pool must be a LabelPool, got {type(pool).__name__}.")
        self.pool, self._project = pool, Project(pool, show, path, classes)
        if not callable(show):  # or the first search would keep the user waiting
            self._project.rows.folded_texts  # noqa: B018
        self._words, self._error, self._handled = "", "", None
        super().__init__()
        self._handle({"do": "poll"})
        self.on_msg(lambda _, message, __: self._handle(message))

    def __repr__(self) -> str:
        n_rows, n_labeled = len(self._project.rows), sum(self._project.counts.values())
        return f"<LabelWidget of {n_rows} rows: {n_labeled} labeled>"

    def _handle(self, message: dict[str, Any]) -> None:
        """Act, and answer at once: the browser polls for what is still computed."""
        project = self._project
        if message["do"] != "poll":
            self._error, self._handled = "", message.get("id")
        for step in lambda: self._act(message), project.advance:
            try:
                step()
            except (TypeError, ValueError) as error:
                self._error = str(error)
            except Exception as error:  # raised here, it would only reach a hidden log
                self._error = f"That did not work. {type(error).__name__}: {error}"
        with self.hold_sync():
            if (self._card or {}).get("turn") != (project.card and project.card.turn):
                self._card = _encodable(card_view(project))
            state = state_view(project, self._words) | {
                # So that every poll gets a reply, after which the next is sent.
                "serial": self._state.get("serial", 0) + 1,
                "words": self._words,
                "handled": self._handled,
                "error": self._error,
                "notices": project.notices,
            }
            self._state = _encodable(state)

    def _act(self, message: dict[str, Any]) -> None:
        project = self._project
        turn = project.card and project.card.turn
        if message.get("turn", turn) != turn:
            raise ValueError("That row was no longer on show, so nothing has changed.")
        match message:
            case {"do": "answer", "name": name}:
                project.answer(self._known(name))
            case {"do": "create", "name": name}:
                project.answer(project.label_from(name))
            case {"do": "skip" | "take_back" | "undo" | "end_audit" as action}:
                getattr(project, action)()
            case {"do": "revisit", "row": row}:
                project.revisit(row)
            case {"do": "rename", "name": name, "to": new}:
                new = project.label_from(new, ignore_case=False)
                project.rename(self._known(name), new)
            case {"do": "switch", "mode": mode}:
                project.switch(mode)
            case {"do": "find", "name": name}:
                project.switch("find", self._known(name))
            case {"do": "draw" | "redraw" as mode, "size": size}:
                project.switch(mode, size)
            case {"do": "search", "words": words}:
                self._words = words
            case {"do": "dismiss"}:
                project.notices.clear()

    def _known(self, name: str) -> Any:
        if name not in self._project.by_name:
            raise ValueError(f"There is no class {name!r} any more.")
        return self._project.by_name[name]


def _encodable(view: Any) -> Any:
    """Half of a surrogate pair, as in a text cut short, would stop the message."""
    return json.loads(json.dumps(view, ensure_ascii=False).encode(errors="replace"))
