"""Label a CSV file of texts in the terminal: ``python -m skadanorm.labeling FILE``."""

import argparse
import io
import sys
from contextlib import suppress
from pathlib import Path

from sklearn.pipeline import make_pipeline

from skadanorm.labeling._model import BudgetedS3VMClassifier
from skadanorm.labeling._pool import LabelPool
from skadanorm.labeling._project.project import Project
from skadanorm.labeling._terminal.dialogue import HELP, Dialogue, printable, say
from skadanorm.labeling._terminal.features import text_encoder
from skadanorm.labeling._terminal.files import Files


def main() -> None:
    """Run one sitting, as the command line says."""
    parser = argparse.ArgumentParser(description="Label a CSV file of texts.")
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--column", default="text", help="of the texts; default: text")
    parser.add_argument("--labels", metavar="COLUMN", help="of labels that you have")
    parser.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    parser.add_argument(
        "--embedder",
        metavar="MODEL",
        help="the name or folder of a sentence-transformers model; default: tf-idf",
    )
    args = parser.parse_args()
    if args.file is None:
        return parser.print_help()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _sit(args)
    except UnicodeError:
        sys.exit(
            f"{args.file} is not in {args.encoding}. Save it as CSV UTF-8, "
            "or pass --encoding, such as cp1252 or utf-16."
        )
    except (OSError, LookupError, ValueError) as error:
        sys.exit(printable(f"{args.file}: {str(error).rstrip('.')}."))


def _sit(args: argparse.Namespace) -> None:
    files = Files(args.file, args.column, args.encoding)
    if args.labels:
        files.table.column(args.labels)  # a wrong name fails before the slow part
    say(f"Reading {len(files.texts)} texts.")
    # No typed label, not even -1, may be taken for "unlabeled".
    model = BudgetedS3VMClassifier(unlabeled=None)
    estimator = make_pipeline(text_encoder(args.embedder), model)
    pool = LabelPool(files.texts, estimator=estimator, random_state=0)
    pool.skip([row for row, text in enumerate(files.texts) if not text.strip()])
    project = Project(pool, files.texts, files.answers)
    for message in files.import_labels(project, args.labels):
        say(message)
    say(HELP)
    with suppress(KeyboardInterrupt, EOFError):
        Dialogue(project).run()
    say(f"\nYour answers are in {files.answers}.")
    for message in files.export(project):
        say(message)


if __name__ == "__main__":
    main()
