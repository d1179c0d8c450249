"""A column of labels, as people and programs write it."""

import re
import unicodedata
from collections import Counter

from skadanorm.labeling._guesses import NO_GUESS
from skadanorm.labeling._rows import plain

MISSING_MARKS = {*NO_GUESS, "-1", "na"}


def spelled_alike(cells: list[str], classes: list[str]) -> list[str]:
    """Spell each meaning as its class does, or as is commonest. Marks become ""."""
    cells = [*map(plain, cells)]
    written = [_whole(cell) for cell, _ in Counter(cells).most_common()]
    names = {_meaning(name): name for name in written[::-1]}
    if "-1" in names and not classes and any(map(str.isdecimal, names)):
        raise ValueError(
            "-1 may be a class, or mark a row without one. List the classes, as in "
            "--classes=0,1 or --classes=-1,0,1"
        )
    names |= dict.fromkeys(MISSING_MARKS, "") | {_meaning(c): c for c in classes}
    return [cell if cell in classes else names[_meaning(cell)] for cell in cells]


def check_tags(cells: list[str], classes: list[str]) -> None:
    """Refuse a column whose cells hold several classes."""
    meanings = set(map(_meaning, map(plain, cells)))
    tags = {name: {*map(str.strip, re.split("[,;|#]", name))} for name in meanings}
    uses = Counter(tag for each in tags.values() for tag in each if tag)
    for name in sorted(meanings.difference(map(_meaning, classes))):
        if len(tags[name] - {""}) > 1 and max(map(uses.__getitem__, tags[name])) > 1:
            raise ValueError(
                f"the label {name!r} has several tags, but a text has one class. Keep "
                "one tag, or list it in --classes if it is the name of one class"
            )


def _whole(name: str) -> str:
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", name)


def _meaning(name: str) -> str:
    return _whole(unicodedata.normalize("NFKC", name)).casefold().removesuffix(".")
