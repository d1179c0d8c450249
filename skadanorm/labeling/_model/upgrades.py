"""The keys `index` and `cells` of a stored pool, converted from older formats."""

import numpy as np

from skadanorm._base.storage import Record
from skadanorm._s3vm.upgrades import with_quantiles


def upgrade_format_2(stored: Record) -> Record:
    """That format knew the first copy of each row, but not the rows' keys."""
    cells = dict(stored["cells"])
    cells["keys"] = cells.pop("originals").astype(np.float64)
    index = stored["index"] | {"n_sketched": len(cells["keys"])}
    return stored | {"index": index, "cells": cells}


def upgrade_format_3(stored: Record) -> Record:
    """That format still held the two summaries of columns of format 2."""
    index = stored["index"]
    both = {"labeled": index["anchors"], "unlabeled": index["prototypes"]}
    columns, both = with_quantiles(index["columns"], both)
    changes = {"anchors": both["labeled"], "prototypes": both["unlabeled"]}
    return stored | {"index": index | changes | {"columns": columns}}
