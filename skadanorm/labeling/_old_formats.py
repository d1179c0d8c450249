"""Stored pools and files of answers of earlier formats, converted as they load."""

from hashlib import sha256
from typing import Any

import numpy as np

from skadanorm._base.storage import Record, unpack_matrix
from skadanorm.labeling._answers import as_labels
from skadanorm.labeling._guesses import Guesses
from skadanorm.labeling._log import Event, Log, search_event
from skadanorm.labeling._model.upgrades import upgrade_format_2, upgrade_format_3
from skadanorm.labeling._rows import fingerprint


def from_format_2(stored: Record) -> Record:
    """Upgrade a whole stored pool.

    Format 2 pooled the audits of several models, and kept none of those models. The
    rows of the last one with a label remain, and those drawn after them.
    """
    old, answers = stored["audits"], stored["answers"]
    n_rows = unpack_matrix(stored["index"]["X"]).shape[0]

    def audit(n_chosen: Any) -> Record | None:
        if len(n_chosen) == 0:
            return None
        is_kept = old["n_chosen"] == n_chosen[-1]
        names, predictions = np.unique(old["predictions"][is_kept], return_inverse=True)
        return {
            "estimator": None,
            "names": names.tolist(),
            "n_labels": int(n_chosen[-1]),
            "n_rows": n_rows,
            "excluded": np.zeros(0, np.int64),
            "predictions": predictions,
            "drawn": old["rows"][is_kept],
        }

    n_chosen = old["n_chosen"][np.isin(old["rows"], answers["rows"])]
    is_last = [*n_chosen[-1:]] == [*old["n_chosen"][-1:]]
    latest, earlier = audit(old["n_chosen"]), None if is_last else audit(n_chosen)
    if latest and earlier:
        latest["excluded"] = np.intersect1d(earlier["drawn"], answers["rows"])
    return upgrade_format_2(stored) | {
        "audits": {"latest": latest, "earlier": earlier},
        "history": {"rows": [], "is_evidence": [], "sought": [], "offers": []},
        "encoder": {"steps": [], "last_name": None},
    }


def from_format_3(stored: Record) -> Record:
    """Turn the answers, audits and history into events that lead to them."""
    answers, history = stored["answers"], stored["history"]
    n_rows = unpack_matrix(stored["index"]["X"]).shape[0]
    confirmed = set(answers.get("confirmed", ()))
    given = {row: Event("skip", (row,)) for row in answers["skipped"].tolist()} | {
        row: Event("confirm" if row in confirmed else "label", (row,), label)
        for row, label in zip(
            answers["rows"].tolist(), as_labels(answers["labels"]), strict=True
        )
    }
    read = {
        int(row): [search_event([int(row)], sought, n_rows)] * bool(counts)
        for row, counts, sought in zip(
            history["rows"], history["is_evidence"], history["sought"], strict=True
        )
    }
    audits = [a for a in (stored["audits"][n] for n in ("earlier", "latest")) if a]
    excluded = [set(audit["excluded"].tolist()) for audit in audits]
    unread = sorted({*given}.union(*excluded) - read.keys())
    left = dict.fromkeys([*unread, *read])

    def answer(rows: list[int]) -> list[Event]:
        """A row that has lost its answer since is skipped for now."""
        return [
            e
            for r in rows
            for e in (*read.get(r, ()), given.get(r, Event("skip", (r,))))
        ]

    cleared, events = [Event("clear", (r,)) for r in left if r not in given], []
    for audit, before in zip(audits, excluded, strict=True):
        events += answer([row for row in left if row in before])
        left = {row: None for row in left if row not in before}
        # Without its model, an audit cannot go on.
        size = None if audit["estimator"] is None else audit["n_rows"]
        about = {"n_rows": size, "seed": stored["seed"]}
        events.append(Event("audit", tuple(audit["drawn"].tolist()), None, about))
    events += answer([*left]) + cleared
    events += [
        search_event(offer["rows"].tolist(), offer["sought"], n_rows)
        for offer in history["offers"]
    ]
    # The same at every load, so that a file of answers knows the events again.
    step = sha256(repr(events).encode()).hexdigest()[:12]
    events = [event._replace(step=step) for event in events]
    names = {a.start.rows: a.name for a in Log.of(events, n_rows).state.audits}
    subjects = [
        (
            names[rows],
            {k: v for k, v in audit.items() if k not in ("drawn", "is_closed")},
        )
        for audit in audits
        if (rows := tuple(audit["drawn"].tolist())) in names
    ]
    return upgrade_format_3(stored) | {
        "guesses": Guesses.of(None, n_rows, stored["estimator"].unlabeled).to_record(),
        "log": {
            "events": events,
            "sizes": [n_rows],
            "marks_by_missing": answers["marks_by_missing"],
            "texts": None,
            "subjects": subjects,
        },
    }


def lines_from_version_1(lines: list[Record], keys: list[str]) -> list[Record]:
    """Upgrade the lines that have no `step`, given the keys of today's rows."""
    if all("step" in line for line in lines):
        return lines
    # The terminal's pool then held the rows without a text too, and skipped them.
    skipped = {str(line.get("key")) for line in lines if line.get("action") == "skip"}
    today = {"pool": fingerprint(keys), "n_rows": len(keys)}
    same = today["pool"], fingerprint([*skipped.union(keys)])
    rows_then, upgraded = today, []
    for line in reversed(lines):
        if "pool" in line:
            rows_then = {"pool": line["pool"], "n_rows": line.get("n_rows", 0)}
            rows_then = today if line["pool"] in same else rows_then
            line = line | rows_then
        line = {"step": line.get("time")} | line
        upgraded.append(
            {"names": [[line["old"], line.get("new")]]} | line
            if "old" in line
            else line
        )
        if "search" in line:  # of which rows, only a later line can tell
            search = {
                "action": "search",
                "label": line["search"],
                "keys": [line.get("key")],
            }
            upgraded.append(line | search | rows_then)
    return upgraded[::-1]
