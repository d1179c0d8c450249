"""Label a table of texts in the terminal: ``python -m skadanorm.labeling FILE``."""

import argparse
import csv
import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sklearn.pipeline import make_pipeline

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling._pool import LabelPool
from skadanorm.labeling._project.project import Project
from skadanorm.labeling._rows import plain
from skadanorm.labeling._terminal.dialogue import HELP, Dialogue, printable, say
from skadanorm.labeling._terminal.features import text_encoder

OPTIONS = {
    "--labels": ("COLUMN", "of labels that you have"),
    "--guesses": ("COLUMN", "of a language model's or a rule's classes"),
    "--apply": ("NEW_FILE", "label it by the audited model, and ask nothing"),
    "--classes": ("A,B,C", "to offer from the start, in the order of their numbers"),
    "--encoding": ("NAME", "if it is not UTF-8, UTF-16 or cp1252"),
    "--embedder": ("MODEL", "a sentence-transformers model or folder; default: tf-idf"),
}


def main() -> None:
    """Run one sitting, as the command line says."""
    parser = argparse.ArgumentParser(description="Label a table of texts.")
    parser.add_argument("file", type=Path, help="CSV, xlsx, jsonl, parquet")
    parser.add_argument("--column", action="append", help="of texts; default: text")
    for option, (value, meaning) in OPTIONS.items():
        parser.add_argument(option, metavar=value, help=meaning)
    args = parser.parse_args()
    args.column = args.column or ["text"]
    if args.guesses and args.guesses.lower() in map(str.lower, args.column):
        sys.exit("One column cannot hold both the texts and the guesses.")
    names = next(csv.reader([args.classes or ""], skipinitialspace=True))
    args.classes = [*filter(None, map(plain, names))]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with _blaming(args.file), warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(str(message))
        _sit(args)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Stop with a message in place of a traceback."""
    try:
        yield
    except ModuleNotFoundError as error:
        sys.exit(f'{error}. In a clone of skadanorm, run: pip install ".[terminal]"')
    except (OSError, ValueError) as error:
        sys.exit(printable(f"{path}: {str(error).rstrip('.')}."))


def _sit(args: argparse.Namespace) -> None:
    from skadanorm.labeling._terminal.files import Files  # which needs the extra

    files = Files(args.file, args)
    if args.labels:
        files.table.column(args.labels)  # a wrong name fails before the slow part
    if args.apply:
        with _blaming(args.apply):
            new = Files(Path(args.apply), args)
    guesses = files.guesses() if args.guesses else None
    # No typed label, not even -1, may be taken for "unlabeled".
    model = BudgetedS3VMClassifier(unlabeled=None)
    estimator = make_pipeline(*text_encoder(args.embedder), model)
    pool = LabelPool(files.texts, guesses=guesses, estimator=estimator, random_state=0)
    project = Project(pool, files.texts, files.beside("answers.jsonl"), args.classes)
    files.import_labels(project)
    if args.apply:
        say(*project.notices)
        return new.apply(project)
    say(HELP)
    with suppress(KeyboardInterrupt, EOFError):
        Dialogue(project, args.classes).run()
    say(f"\nYour answers are in {files.beside('answers.jsonl')}.")
    files.export(project)


if __name__ == "__main__":
    main()
