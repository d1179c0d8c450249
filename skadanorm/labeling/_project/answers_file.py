"""The file of answers: lines of JSON, which are only ever appended.

doc/storage_answers.inc has the format.
"""

import json
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from skadanorm.labeling._project.rows import Rows

VERSION = 1
FORMAT = "skadanorm answers"
HEADER = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"


class Answer(NamedTuple):
    """All that is known of a row. "clear" is the state of one never asked."""

    action: str  # "label", "confirm", "skip" or "clear"
    label: Any = None


OPEN, SKIPPED = Answer("clear"), Answer("skip")


class Answered(NamedTuple):
    """A row got this answer, in place of any earlier one."""

    row: int
    answer: Answer
    search: Any = None  # the class whose search offered the row


class Renamed(NamedTuple):
    """A class got a new name, which may be that of another class."""

    old: Any
    new: Any


class Drawn(NamedTuple):
    """An audit drew these rows; none if it drew from other rows than today's."""

    rows: tuple[int, ...]


class Exported(NamedTuple):
    """The labels so far were written to a table, whose edits can now be told."""


Event = Answered | Renamed | Drawn | Exported


@dataclass
class Reading:
    """What a file has gained since it was last read."""

    content: bytes
    is_rewritten: bool = False  # so the events are all of the file's
    events: list[Event] = field(default_factory=list)
    bad_lines: list[int] = field(default_factory=list)
    absent_keys: set[str] = field(default_factory=set)


class AnswersFile:
    """Translates between events, which name rows by position, and a file's lines."""

    def __init__(self, path: Any, rows: Rows) -> None:
        self.path = Path(path).expanduser().absolute()  # a notebook may change folder
        self.rows = rows

    def read(self, known: bytes) -> Reading:
        """Return what follows `known`, the content of the last reading."""
        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            content = b""
        last = content.rpartition(b"\n")[2]
        if known and len(content) > len(known) and not _parse(last):
            content = content.removesuffix(last)  # another writer is still at it
        reading = Reading(content, is_rewritten=not content.startswith(known))
        known = b"" if reading.is_rewritten else known
        if not known:
            self._check_start(content)
        first = known.count(b"\n") + 1
        for number, line in enumerate(content[len(known) :].split(b"\n"), first):
            if line.strip() and not self._take(line, reading):
                reading.bad_lines.append(number)
        is_matched = any(isinstance(event, Answered) for event in reading.events)
        if not known and reading.absent_keys and not is_matched:
            raise ValueError(
                f"{self.path} holds answers to {len(reading.absent_keys)} rows, but to "
                "none of these. A row is recognised by what it shows, so show the same "
                "texts or columns as before, or choose another path. The file has not "
                "been changed."
            )
        return reading

    def append(self, events: list[Event]) -> None:
        """Return once the events are on the disk."""
        time = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        text = "".join(
            json.dumps(self._fields(event) | {"time": time}, ensure_ascii=False) + "\n"
            for event in events
        )
        with self.path.open("ab+") as file:
            start = HEADER
            if file.tell():  # a crash or an editor can leave the last line open
                file.seek(-1, os.SEEK_END)
                start = b"" if file.read(1) == b"\n" else b"\n"
            # In one write, which another writer's lines cannot cut in two.
            file.write(start + text.encode(errors="backslashreplace"))
            file.flush()
            os.fsync(file.fileno())

    def _check_start(self, content: bytes) -> None:
        first = content.lstrip().partition(b"\n")[0]
        if first and _parse(first).get("format") != FORMAT:
            raise ValueError(
                f"{self.path} is not a file of answers: its first line is not "
                f"{HEADER.decode().strip()}. Choose another path. The file has not "
                "been changed."
            )

    def _fields(self, event: Event) -> dict[str, Any]:
        if isinstance(event, Renamed):
            return {"action": "rename", "old": event.old, "new": event.new}
        if isinstance(event, Exported):
            return {"action": "export"}
        keys = self.rows.keys
        if isinstance(event, Drawn):
            drawn = [keys[row] for row in event.rows]
            return {"action": "audit", "pool": self.rows.fingerprint, "keys": drawn}
        row, (action, label), search = event
        fields = {"action": action, "label": label, "search": search}
        fields = {name: value for name, value in fields.items() if value is not None}
        return fields | {"text": self.rows.preview(row), "row": row, "key": keys[row]}

    def _take(self, line: bytes, reading: Reading) -> bool:
        """Add a line to the reading; return whether it could be understood."""
        fields, positions = _parse(line), self.rows.positions
        match fields:
            case {"format": name, "version": int(version)} if name == FORMAT:
                if version > VERSION:
                    raise ValueError(
                        f"{self.path} is in version {version} of the format, but this "
                        f"release of skadanorm reads versions up to {VERSION}. Upgrade "
                        "skadanorm to open it."
                    )
                return True
            case {"action": "rename", "old": old, "new": new} if _are_labels(old, new):
                reading.events.append(Renamed(old, new))
                return True
            case {"action": "export"}:
                reading.events.append(Exported())
                return True
            case {"action": "audit", "pool": str(pool), "keys": list(keys)}:
                rows = [positions.get(str(key), -1) for key in keys]
                covers = pool == self.rows.fingerprint and -1 not in rows
                reading.events.append(Drawn(tuple(rows) if covers else ()))
                return True
            case {"action": "label" | "confirm", "key": str(key), "label": label} if (
                _are_labels(label)
            ):
                answer = Answer(fields["action"], label)
            case {"action": "skip" | "clear", "key": str(key)}:
                answer = Answer(fields["action"])
            case _:
                return False
        if key in positions:
            search = fields["search"] if _are_labels(fields.get("search")) else None
            reading.events.append(Answered(positions[key], answer, search))
        else:
            reading.absent_keys.add(key)
        return True


def check_label(label: Any) -> None:
    """Refuse a label that JSON cannot hold."""
    if not _are_labels(label):
        raise TypeError(
            "A labelling project needs classes that are strings, numbers or booleans, "
            f"got {label!r}."
        )


def _are_labels(*values: Any) -> bool:
    return all(isinstance(value, str | int | float) for value in values)


def _parse(line: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(line.decode("utf-8-sig"))
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}
