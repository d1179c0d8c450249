"""A pool's audits and history as plain records; doc/storage_pool.inc has the schema."""

from dataclasses import fields
from typing import Any

import numpy as np

from skadanorm._base.storage import Record, unpack_matrix
from skadanorm.labeling._audit import Audit, Audits, Subject
from skadanorm.labeling._history import History, Offer
from skadanorm.labeling._model import upgrade_format_2


def fields_of(state: Any) -> Record:
    """Return what a dataclass was made from."""
    return {each.name: getattr(state, each.name) for each in fields(state) if each.init}


def audits_to_record(audits: Audits) -> Record:
    """Return the record `audits`."""
    return {
        name: audit
        and fields_of(audit.subject)
        | {"drawn": audit.drawn, "is_closed": audit.is_closed}
        for name, audit in fields_of(audits).items()
    }


def audits_from_record(record: Record) -> Audits:
    """Undo `audits_to_record`."""

    def read(drawn: Any, is_closed: bool, **subject: Any) -> Audit:
        return Audit(Subject(**subject), drawn, is_closed)

    return Audits(**{name: audit and read(**audit) for name, audit in record.items()})


def history_to_record(history: History) -> Record:
    """Return the record `history`."""
    return fields_of(history) | {"offers": [fields_of(o) for o in history.offers]}


def history_from_record(record: Record) -> History:
    """Undo `history_to_record`."""
    offers = tuple(Offer(**offer) for offer in record["offers"])
    return History(record["rows"], record["is_evidence"], record["sought"], offers)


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
            "is_closed": True,
        }

    has_label = np.isin(old["rows"], answers["rows"])
    return upgrade_format_2(stored) | {
        "audits": {
            "latest": audit(old["n_chosen"]),
            "earlier": audit(old["n_chosen"][has_label]),
        },
        "history": history_to_record(History()),
        "encoder": {"steps": [], "last_name": None},
    }
