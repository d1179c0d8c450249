"""What a pool must hold, said as plainly as possible: every undo starts again."""

from dataclasses import dataclass, field


@dataclass
class Reference:
    labels: dict = field(default_factory=dict)
    skipped: set = field(default_factory=set)
    confirmed: set = field(default_factory=set)

    @classmethod
    def of(cls, deeds):
        reference = cls()
        for name, *arguments in deeds:
            getattr(reference, name)(*arguments)
        return reference

    @classmethod
    def read(cls, pool):
        labels = {r: c for r, c in enumerate(pool.y_.tolist()) if isinstance(c, str)}
        answers = pool._learner.answers
        confirmed = answers.rows[answers.is_confirmed]
        return cls(labels, set(pool.skipped_.tolist()), set(confirmed.tolist()))

    def clear(self, row):
        self.labels.pop(row, None)
        self.skipped.discard(row)
        self.confirmed.discard(row)

    def label(self, row, label):
        self.clear(row)
        self.labels[row] = label

    def confirm(self, row, label):
        self.label(row, label)
        self.confirmed.add(row)

    def skip(self, row):
        self.clear(row)
        self.skipped.add(row)

    def rename(self, old, new):
        self.labels = {r: new if c == old else c for r, c in self.labels.items()}

    def join(self, other):
        for row, label in other.labels.items():
            (self.confirm if row in other.confirmed else self.label)(row, label)
        self.skipped |= other.skipped - self.labels.keys()

    def nothing(self):
        pass
