"""Shows a project's rows in the terminal, and turns what is typed into its actions."""

import re
from typing import Any

from skadanorm.labeling._audit import can_grow, goes_on
from skadanorm.labeling._project.planner import AUDIT_SIZE, describe_remaining
from skadanorm.labeling._project.project import Card, Project
from skadanorm.labeling._rows import plain

HELP = """Type a class, its start or its number. Enter takes the class in brackets. Or:
  /skip  /undo        pass over this text; take the last answer back
  /new NAME           make a class without being asked
  /rename OLD = NEW   rename a class, or merge it into another
  /find CLASS         search for the texts of a class, until /label
  /check              look again at the labels that seem wrong, until /label
  /audit [N]  /end    label N random texts (100) to measure the model; stop early
  /report  /quit      show how good the model is; write the results and stop"""


def say(*texts: str) -> None:
    """Print lines in which no character can steer the terminal."""
    print(*map(printable, "\n".join(texts).split("\n")), sep="\n")


def printable(text: str) -> str:
    """Spell out the control characters."""
    controls = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda found: ascii(found[0])[1:-1], text)


def _agrees(question: str) -> bool:
    return input(printable(f"{question} [y/N] ")).strip().lower() in ("y", "yes")


class Dialogue:
    """One sitting."""

    def __init__(self, project: Project, declared: list[str]) -> None:
        self.project, self._declared = project, declared
        self._starts: set[tuple[str, str]] = set()  # that the user has agreed to

    def run(self) -> None:
        """Ask until the user quits."""
        while True:
            card = self._next_card()
            default = "" if not card or card.default is None else f"[{card.default}] "
            typed = plain(input(printable(f"{default}> ")))
            if typed == "/quit":
                return
            try:
                if typed.startswith("/") or typed == "?":
                    self._command(*typed.partition(" ")[::2])
                else:
                    self._answer(typed)
            except ValueError as error:
                say(str(error))

    def _next_card(self) -> Card | None:
        project = self.project
        project.advance(wait=True)
        plan, mode = project.plan, project.task.mode
        while project.notices:
            say(project.notices.pop(0))
        if plan and plan.problem:
            say(plan.problem)
        elif plan and mode in ("audit", "report") and not project.card:
            say(f"\n{plan.report or 'No audited text has a label yet: type /audit.'}")
        if project.card:
            self._show(project.card)
        elif mode != "label":
            project.switch("audit" if project.audit_rows else "label")
            return self._next_card()
        else:
            say("\nEvery text has an answer. You can /check, /undo or /quit.")
        return project.card

    def _show(self, card: Card) -> None:
        project, (mode, target) = self.project, self.project.task
        status = f"{sum(project.counts.values())} of {len(project.rows)} labeled"
        if mode == "audit":
            status += f"; audit, {len(project.audit_rows)} to go"
        elif mode == "find" and project.plan and (left := project.plan.remaining):
            status += f"; {target}: {describe_remaining(left)}"
        if card.answer.label is not None:
            status += f"; this one is labeled {card.answer.label}"
        if card.guess is not None:
            status += f"; the guess is {card.guess}"
        if card.proposal:
            status += f"; the model says {card.proposal.label}"
        lines = map(plain, project.rows[card.row].splitlines())
        say(f"\n-- {status}", *filter(None, lines))
        numbers = {c: key for key, c in project.shortcuts().items() if key != str(c)}
        names = (
            f"{numbers[c]}={c}" if c in numbers else str(c) for c in project.counts
        )
        say("   " + ("  ".join(names) or "(no class yet)"))

    def _answer(self, typed: str) -> None:
        project, card = self.project, self.project.card
        label = self._class_of(typed) if typed else card and card.default
        if label is None and not (typed and card):
            raise ValueError("Type a class, or ? for help.")
        if typed and label is not None and not self._is_meant(typed, label):
            label = None
        if label is None:
            hint = f" (The command is /{typed}.)" if f"/{typed} " in HELP else ""
            if not _agrees(f"Make {typed!r} a new class?{hint}"):
                return
            label = project.label_from(typed)
        project.answer(label)

    def _is_meant(self, typed: str, label: str) -> bool:
        """Ask once about a start, which may be a class that is new: no, not_sure."""
        start = typed.casefold(), label
        is_clear = label in self._declared or typed.casefold() == label.casefold()
        if is_clear or typed in self.project.shortcuts() or start in self._starts:
            return True
        if _agrees(f"Does {typed!r} stand for {label!r}?"):
            self._starts.add(start)
        return start in self._starts

    def _class_of(self, typed: str) -> Any:
        """Return the one class that a name, a number or a start means, or None."""
        names = self.project.by_name
        exact = self.project.shortcuts() | names
        if typed in exact:
            return exact[typed]
        starting = [n for n in names if n.casefold().startswith(typed.casefold())]
        found = [n for n in starting if n.casefold() == typed.casefold()] or starting
        if len(found) > 1:
            raise ValueError(f"That could be {' or '.join(found)}.")
        return names[found[0]] if found else None

    def _known(self, typed: str) -> Any:
        label = self._class_of(typed.strip())
        if label is None:
            raise ValueError(f"There is no class {typed.strip()!r}.")
        return label

    def _draw(self, size: int) -> None:
        """Add to the audit, unless the user wants a new one."""
        state, is_new = self.project.version.state, False
        if state.audits and not goes_on(state):
            say(f"The last audit tests a model of {state.audits[-1].n_labels} labels.")
            is_new = _agrees("Start a new audit, of today's model?")
        if is_new or not state.audits or can_grow(state):
            self.project.switch("redraw" if is_new else "draw", size)

    def _command(self, command: str, rest: str) -> None:
        project, rest = self.project, rest.strip()
        match command:
            case "/skip":
                project.skip()
            case "/undo":
                project.undo()
            case "/new":
                project.answer(project.label_from(rest))
            case "/rename" if "=" in rest:
                old, _, new = rest.partition("=")
                project.rename(
                    self._known(old), project.label_from(new, ignore_case=False)
                )
            case "/find" if rest:
                project.switch("find", self._known(rest))
            case "/audit" if project.audit_rows:
                project.switch("audit")
            case "/audit" if rest.isdecimal() or not rest:
                self._draw(int(rest or AUDIT_SIZE))
            case "/end":
                project.end_audit()
            case "/label" | "/check" | "/report":
                project.switch(command[1:])
            case _:
                say(HELP)
