"""A pool's log as a file: lines of JSON, which are only ever appended.

doc/storage_answers.inc has the format.
"""

import json
import os
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from skadanorm.labeling._answers import builtin
from skadanorm.labeling._log import ANSWERS, Event, Log
from skadanorm.labeling._old_formats import lines_from_version_1
from skadanorm.labeling._rows import Rows, fingerprint

if sys.platform == "darwin":
    import fcntl

FORMAT, VERSION = "skadanorm answers", 2
HEADER = {"format": FORMAT, "version": VERSION}
# Only a header holds this, so it shows where `cat` put a file after an unfinished line.
HEADER_START = b'{"form'
LABEL = str | int | float
# For each action, the field that holds the event's value, and its type.
VALUES: dict[str, tuple[str, Any]] = {
    **dict.fromkeys(["label", "confirm"], ("label", LABEL)),
    **dict.fromkeys(["skip", "clear", "audit", "export", "begin"], ("", type(None))),
    **dict.fromkeys(["draw", "end", "undo"], ("of", str)),
    "search": ("label", LABEL | None),
    "rename": ("names", list),
    "join": ("parts", int),
}


class AnswersFile:
    """Translates between events, which name rows by position, and a file's lines."""

    def __init__(self, path: Any, rows: Rows, notices: list[str]) -> None:
        self.path = Path(path).expanduser().absolute()  # a notebook may change folder
        self.rows, self.notices = rows, notices
        # What the file last held, and its log: one value, which no interrupt can split.
        self._seen: Any = None
        self._told: set[str] = set()
        self._fingerprint = cache(lambda n_rows: fingerprint(rows.keys[:n_rows]))

    def follow(self, log: Log, check: Callable[[Log], Any]) -> Log:
        """Return the log with what the file has gained, and save what that lacks."""
        content = self.path.read_bytes() if self.path.exists() else b""
        if self._seen:
            # A file that was deleted gets its answers to other rows back too.
            content, log = content or _append(self.path, self._seen[0]), self._seen[1]
            if content == self._seen[0]:
                return log
        saved = Log.of(self._read(content), len(self.rows))
        check(log := saved.then(log.missing_in(saved)))
        # Even with nothing to save, so that a wrong path fails before any work.
        self.save(log, (content, saved))
        return log

    def save(self, log: Log, seen: Any = None) -> None:
        """Return once the events that the log has gained are on the disk."""
        content, saved = seen or self._seen
        events = log.events[len(saved.events) :]
        time = {"time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}
        lines = [HEADER] * (not content.strip())
        lines += [
            HEADER if e.action == "begin" else self._line(e) | time for e in events
        ]
        # A crash or an editor can leave the last line open.
        text = "\n" if lines and content[-1:] not in b"\n" else ""
        for line in lines:
            text += json.dumps(line, ensure_ascii=False) + "\n"
        # If another writer came between, this is not the file, which is then reread.
        content += _append(self.path, text.encode(errors="backslashreplace"))
        self._seen = content, log

    def _line(self, event: Event) -> dict[str, Any]:
        action, rows, value, facts, step = event
        line: dict[str, Any] = {"action": action}
        keys = [self.rows.keys[row] for row in rows]
        if name := VALUES[action][0]:
            line[name] = builtin(value)
        if action in ANSWERS:
            line |= {"text": self.rows.preview(*rows), "row": rows[0], "key": keys[0]}
        elif keys:
            line["keys"] = keys
        if facts:
            line |= facts | {"pool": self._fingerprint(facts["n_rows"] or 0)}
        return line | {"step": step}

    def _event(self, line: dict[str, Any]) -> Event:
        """Undo `_line`, without the rows that the pool lacks. A bad line raises."""
        action, positions, facts = line["action"], self.rows.positions, None
        name, kind = VALUES[action]
        if not isinstance(value := line.get(name), kind):
            raise TypeError(value)
        keys = [line["key"]] if action in ANSWERS else line.get("keys", ())
        rows = tuple([positions[key] for key in keys if key in positions])
        if action == "rename":
            value = tuple(dict(value).items())
        elif action in ("search", "audit"):
            known = line.keys() & {"seed", "sizes", "witnesses", "has_guesses"}
            facts = {n: line[n] for n in known}
            # It counts only if the pool's rows then are its first rows now.
            counts = line["pool"] == self._fingerprint(line["n_rows"])
            facts["n_rows"] = line["n_rows"] if counts else 0
        return Event(action, rows, value, facts, str(line["step"]))

    def _read(self, content: bytes) -> list[Event]:
        """Return the file's events, and tell the user what is left out."""
        events, bad_lines, absent = [], [], set()
        for line in lines_from_version_1([*_lines(content)], self.rows.keys):
            try:
                event = self._event(line)
            except (KeyError, TypeError, ValueError):
                bad_lines.append(line["number"])
                continue
            if (version := line.get("version", 0)) not in range(VERSION + 1):
                raise ValueError(
                    f"{self.path} is in version {version} of the format, but this "
                    f"release reads up to {VERSION}. Upgrade skadanorm to open it."
                )
            if event.rows or event.action not in ANSWERS:
                events.append(event)
            elif event.action != "skip":
                absent.add(line["key"])
        remedy = "another path. The file has not been changed."
        is_ours = (
            absent
            or any(e.rows for e in events)
            or f'"format": "{FORMAT}"'.encode() in content
        )
        if bad_lines and not is_ours:
            raise ValueError(f"{self.path} is not a file of answers. Choose {remedy}")
        if absent and not any(event.action in ANSWERS for event in events):
            raise ValueError(
                f"{self.path} holds answers to {len(absent)} rows, but to none of "
                "these. A row is recognised by what it shows, so show the same texts "
                f"or columns as before, or choose {remedy}"
            )
        notices = [*self._notices(events, bad_lines, len(absent))]
        self.notices += [notice for notice in notices if notice not in self._told]
        self._told.update(notices)
        return events[1:] if events and events[0].action == "begin" else events

    def _notices(
        self, events: list[Event], bad: list[int], n_absent: int
    ) -> Iterator[str]:
        name, numbers = self.path.name, ", ".join(map(str, bad[:10]))
        if bad:
            yield f"These lines of {name} are unreadable and passed over: {numbers}."
        if n_absent:
            yield (
                f"{name} also has answers to rows that are now missing or changed "
                f"({n_absent}). They stay in the file, unused."
            )
        n_rows = {
            event.action: event.facts["n_rows"] for event in events if event.facts
        }
        changed = "The labels are kept, but the rows have changed since the last"
        if n_rows.get("audit") == 0:
            yield f"{changed} audit, so it no longer counts."
        if n_rows.get("search", len(self.rows)) != len(self.rows):
            yield f"{changed} search, so its bound on what is left must start again."


def check_labels(labels: Any) -> None:
    """Refuse labels that JSON cannot hold."""
    for label in labels:
        if not isinstance(builtin(label), LABEL):
            raise TypeError(
                "A labelling project needs classes that are strings, numbers or "
                f"booleans, got {label!r}."
            )


def _lines(content: bytes) -> Iterator[dict[str, Any]]:
    """Yield each line's fields and its `number`. A header's action is "begin"."""
    for number, whole in enumerate(content.split(b"\n"), 1):
        for part in whole.replace(HEADER_START, b"\n" + HEADER_START).split(b"\n"):
            line: dict[str, Any] = {"number": number}
            with suppress(TypeError, ValueError):
                line = json.loads(part.removeprefix(BOM_UTF8).decode()) | line
            is_cut = len(line) == 1 and part.startswith(HEADER_START[: len(part)])
            if part.removeprefix(BOM_UTF8).strip():
                is_header = is_cut or line.get("format") == FORMAT
                yield line | {"action": "begin", "step": ""} if is_header else line


def _append(path: Path, content: bytes) -> bytes:
    """Write in one call, which another writer's lines cannot cut in two."""
    with path.open("ab") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        if sys.platform == "darwin":  # where fsync stops at the drive's cache
            with suppress(OSError):  # a network drive may not offer it
                fcntl.fcntl(file, fcntl.F_FULLFSYNC)
    return content
