"""What the browser is told of a project. Only the report in it is HTML."""

import base64
import io
from pathlib import PurePath
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from skadanorm.labeling._audit import can_grow
from skadanorm.labeling._log import State
from skadanorm.labeling._project.planner import AUDIT_SIZE, DRAWS, describe_remaining
from skadanorm.labeling._project.project import Project
from skadanorm.labeling._rows import UNREADABLE

IMAGE_SIDE = 1000  # in pixels, at most
LISTED_ROWS = 50
OVERSHOOT = 0.25  # of black or white, which resizing and sharpening leave behind
DIM = 32  # of 255: nothing can be seen in an image that is nowhere brighter


def card_view(project: Project) -> dict[str, Any] | None:
    """Return the row on show."""
    card = project.card
    if card is None:
        return None
    return {
        "turn": card.turn,
        **_answer(project, card.row),
        "guess": _name(card.guess),
        "default": _name(card.default),
        "proposal": card.proposal
        and {"name": str(card.proposal.label), "chance": card.proposal.probability},
        **_content(project, card.row),
    }


def state_view(project: Project, words: str) -> dict[str, Any]:
    """Return all the rest, with the rows that a search for `words` finds."""
    plan, (mode, argument) = project.plan, project.task
    keys = {label: key for key, label in project.shortcuts().items()}
    counts = project.counts
    remaining = plan and plan.remaining
    report = plan.report if plan and plan.version == project.version else None
    return {
        "mode": "audit" if mode in DRAWS else mode,
        "target": _name(argument) if mode == "find" else None,
        "isBusy": project.is_busy,
        "canUndo": bool(project.steps),
        "file": project.pool._file and project.pool._file.path.name,
        "nRows": len(project.rows),
        "nLabeled": sum(counts.values()),
        "nSkipped": len(project.answers) - sum(counts.values()),
        "nToAudit": len(project.audit_rows),
        "classes": [
            {"name": str(label), "count": count, "key": keys.get(label)}
            for label, count in counts.items()
        ],
        "listed": [
            {"text": project.rows.preview(row), **_answer(project, row)}
            for row in project.search(words, LISTED_ROWS)
        ],
        "remaining": remaining and describe_remaining(remaining),
        "auditSize": AUDIT_SIZE,
        "draws": _draws(project.version.state),
        "report": report and report._repr_html_(),
        "problem": plan.problem if plan else "",
    }


def _draws(state: State) -> list[tuple[str, str]]:
    """Return the ways to draw rows, with their buttons. Enter presses the first."""
    if not state.audits:
        return [("draw", "Start an audit")]
    grow = [("draw", "Add to this audit")] * can_grow(state)
    return [*grow, ("redraw", "Start a new audit, of today's model")]


def _answer(project: Project, row: int) -> dict[str, Any]:
    action, label = project.answer_of(row)
    return {"row": row, "label": _name(label), "isSkipped": action == "skip"}


def _name(label: Any) -> str | None:
    return None if label is None else str(label)


def _content(project: Project, row: int) -> dict[str, Any]:
    try:
        item = project.rows.shown(row)
        if isinstance(item, str):
            return {"text": item}
        if isinstance(item, list):
            return {"fields": item}
        return {"image": _data_url(item)}
    except Exception as error:  # whatever it is, the user can still skip the row
        return {"text": f"{UNREADABLE}{error}"}


def _data_url(item: Any) -> str:
    if isinstance(item, PurePath):
        with Image.open(str(item)) as image:
            image.draft(None, (IMAGE_SIDE // 2,) * 2)  # a photo decodes at that scale
            return _data_url(image)
    is_array = isinstance(item, np.ndarray)
    picture = ImageOps.exif_transpose(_from_array(item) if is_array else item)
    if picture.mode[0] in "IF":  # more than 8 bits, which convert would clip
        picture = _from_array(np.asarray(picture))
    picture.thumbnail((IMAGE_SIDE,) * 2, Image.Resampling.BILINEAR, reducing_gap=1)
    # PNG keeps every pixel of a small image, but is slow and bulky for a photo.
    is_photo = picture.mode == "RGB" and max(picture.size) > IMAGE_SIDE // 2
    content, kind = io.BytesIO(), "jpeg" if is_photo else "png"
    picture = picture if is_photo else picture.convert("RGBA")
    picture.save(content, kind, quality=90, compress_level=1)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def _from_array(pixels: Any) -> Image.Image:
    """Values run from 0 to 1 or to 255, give or take. Other ranges are stretched."""
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[:, :, 0]
    if not (pixels.ndim == 2 or pixels.shape[2:] in [(3,), (4,)]):
        raise ValueError(
            "an image has the shape (height, width), or (height, width, 3 or 4), "
            f"but this one has {pixels.shape}."
        )
    if pixels.dtype == np.uint8 and (pixels.ndim == 3 or pixels.max() >= DIM):
        return Image.fromarray(pixels)
    values = np.nan_to_num(pixels.astype(np.float32), copy=False)
    low, high = values.min(), values.max()
    white = 1 if high <= 1 + OVERSHOOT else 255
    is_dim = 1 + OVERSHOOT < high < DIM  # as grey in 16 steps, or standardised colours
    if not is_dim and low / white >= -OVERSHOOT and high / white <= 1 + OVERSHOOT:
        low, high = 0, white
    shares = np.clip((values - low) / (high - low or 1), 0, 1)
    return Image.fromarray(np.rint(255 * shares).astype("u1"))
