"""
Label a CSV file of texts in the terminal
=========================================

Shows the texts that are most worth labelling, and takes the labels that you type::

    python examples/label_texts.py tickets.csv --column text

After each round it writes ``tickets.labeled.csv``, with labels and predictions, and
``tickets.pool``, from which the same command resumes. Ctrl-C saves too.
The features are tf-idf; to use sentence embeddings, change ``self.X`` in ``Job``.
"""

import argparse
import csv
import io
import pickle
import re
import sys
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool

HELP = """Type a label, or just Enter to skip a text. Instead of a label:
  /audit   label random texts, to measure the accuracy
  /check   look again at the labels that seem wrong (Enter keeps one)
  /quit    save and stop"""
BATCH, AUDIT = 10, 30


def read_table(path, column, encoding):
    """Return the header, the rows, the text column's position and the delimiter."""
    content = path.read_bytes().decode(encoding)
    csv.field_size_limit(len(content) + 1)
    problem = f"no column is named {column!r}. Name it with --column"
    for delimiter in ",;\t|":
        lines = io.StringIO(content, newline="")
        reader = csv.reader(lines, delimiter=delimiter, strict=True)
        header, rows = None, []
        try:
            for row in reader:
                names = [cell.strip().casefold() for cell in row]
                if header is None and column.casefold() in names:  # below any title
                    header, at = row, names.index(column.casefold())
                    if names.count(column.casefold()) > 1:
                        raise csv.Error(f"two columns are named {column!r}")
                elif header and any(names[len(header) :]):
                    raise csv.Error("more cells than the header has")
                elif header and any(names):
                    rows.append((row + [""] * len(header))[: len(header)])
        except csv.Error as error:
            if header:
                problem = f"line {reader.line_num}: {error}"
            continue
        if header:
            return header, rows, at, delimiter
    raise ValueError(problem)


def printable(text):
    """One line, in which no character can steer the terminal."""
    controls = r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda found: ascii(found[0])[1:-1], " ".join(text.split()))


def as_cell(text):
    """Keep a spreadsheet from running the text as a formula."""
    is_formula = re.match(r"\s*[=+@-]", text) and not re.fullmatch(r"-[\d.,]+", text)
    return f"'{text}" if is_formula else text


def replace_file(path, content):
    """An interruption leaves the old file whole."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(content)
    draft.replace(path)


class Job:
    """A table, its pool, and the two files that keep the work."""

    def __init__(self, path, column, encoding):
        self.header, self.rows, at, self.delimiter = read_table(path, column, encoding)
        self.texts = [row[at] for row in self.rows]
        if not any(map(str.strip, self.texts)):
            raise ValueError(f"the column {column!r} holds no text")
        self.store = path.with_suffix(".pool")
        self.output = path.with_suffix(".labeled.csv")
        self.X = TfidfVectorizer(sublinear_tf=True).fit_transform(self.texts)
        if self.store.exists():
            texts, self.pool = pickle.loads(self.store.read_bytes())
            if texts != self.texts:
                raise ValueError(f"{self.store} is of other texts. Move it away")
            return
        # No typed label, not even -1, may be taken for "unlabeled".
        estimator = BudgetedS3VMClassifier(unlabeled=None)
        self.pool = LabelPool(self.X, estimator=estimator, random_state=0)
        self.pool.skip([i for i, text in enumerate(self.texts) if not text.strip()])

    def has_model(self):
        return len(set(self.pool.y_) - {None}) > 1

    def ask(self, rows):
        """Take a label for each row; return the command that cut this short, if any."""
        for row in rows:
            labels = self.pool.y_
            print(f"\n{printable(self.texts[row])}")
            known = printable(", ".join(sorted(set(labels) - {None})))
            prompt = f"now {printable(labels[row])}" if labels[row] else known
            answer = input(f"[{prompt}] > ").strip()
            if answer.startswith("/"):
                return answer
            if answer:
                self.pool.add(row, answer)
            elif labels[row] is None:
                self.pool.skip(row)
        return None

    def audit(self):
        command = self.ask(self.pool.audit(AUDIT))
        try:
            found = self.pool.accuracy()
        except ValueError:  # no audited text got a label
            return command
        print(
            f"\nAccuracy {found.estimate:.0%}, from {found.n_audited} random texts "
            f"(90% interval: {found.low:.0%} to {found.high:.0%})."
        )
        return command

    def run(self):
        command = None
        while command != "/quit":
            if command is None:
                rows = self.pool.suggest(BATCH)
                command = self.ask(rows) if len(rows) else "/quit"
            elif command not in ("/audit", "/check"):
                command = print(HELP)
            elif not self.has_model():
                command = print("That needs labels of two classes first.")
            elif command == "/audit":
                command = self.audit()
            else:
                command = self.ask(self.pool.suspects()[:BATCH])
            self.save()

    def save(self):
        replace_file(self.store, pickle.dumps((self.texts, self.pool)))
        guesses = [("", "")] * len(self.rows)
        if self.has_model():
            model = self.pool.estimator_
            guesses = [
                (model.classes_[chances.argmax()], f"{chances.max():.0%}")
                for chances in model.predict_proba(self.X)
            ]
        table = [[*self.header, "given label", "predicted label", "probability"]]
        for row, label, guess in zip(self.rows, self.pool.y_, guesses, strict=True):
            table.append([*row, label or "", *guess])
        content = io.StringIO()
        # Quoted, so that no other delimiter can start a cell in mid-text.
        writer = csv.writer(content, delimiter=self.delimiter, quoting=csv.QUOTE_ALL)
        writer.writerows(map(as_cell, row) for row in table)
        try:
            replace_file(self.output, content.getvalue().encode("utf-8-sig"))
        except PermissionError:
            print(f"Close {self.output} to get it updated. Your labels are saved.")


def main():
    parser = argparse.ArgumentParser(description="Label a CSV file of texts.")
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--column", default="text", help="its name; default: text")
    parser.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    args = parser.parse_args()
    if args.file is None:
        return parser.print_help()
    sys.stdout.reconfigure(errors="backslashreplace")
    try:
        job = Job(args.file, args.column, args.encoding)
    except UnicodeError:
        sys.exit(
            f"{args.file} is not in {args.encoding}. Save it as CSV UTF-8, "
            "or pass --encoding, such as cp1252 or utf-16."
        )
    except (OSError, LookupError, ValueError) as error:
        sys.exit(f"{args.file}: {error}.")
    print(f"{len(job.texts)} texts. {HELP}")
    try:
        job.run()
    except (KeyboardInterrupt, EOFError):
        job.save()
    print(f"\nThe labels and predictions are in {job.output}.")


if __name__ == "__main__":
    main()
