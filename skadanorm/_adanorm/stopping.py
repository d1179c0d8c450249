"""When `fit` has stopped making progress."""

import math
from dataclasses import dataclass, field

# The loss of a short epoch says little, and its steps cannot gain much. So epochs are
# judged in groups of at least this many steps, but not more epochs than this.
STEPS_PER_CHECK = 1000
MOST_EPOCHS_PER_CHECK = 10


def epochs_per_check(steps_per_epoch: int) -> int:
    """Return how many epochs the stopping rule takes as one."""
    return min(math.ceil(STEPS_PER_CHECK / steps_per_epoch), MOST_EPOCHS_PER_CHECK)


@dataclass
class Plateau:
    """Watches for `patience` checks in a row that gain less than `least_gain`."""

    least_gain: float
    patience: int
    group_size: int
    best: float = math.inf
    n_stalls: int = 0
    group: list[float] = field(default_factory=list)

    def is_reached(self, loss: float) -> bool:
        """Take the loss of one more epoch."""
        self.group.append(loss)
        if len(self.group) < self.group_size:
            return False
        loss, self.group = sum(self.group) / self.group_size, []
        self.n_stalls = 0 if loss < self.best - self.least_gain else self.n_stalls + 1
        self.best = min(self.best, loss)
        return self.n_stalls >= self.patience
