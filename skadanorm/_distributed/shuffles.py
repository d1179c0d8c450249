"""Keeps X, y and the weights in one order when each repeats a shuffle for itself.

Dask optimises each array that is taken from a data frame apart, and gives it a copy of
every sort or merge before it. Rows with equal keys need not leave those in one order.
"""

import re
from typing import Any

import dask.array as da
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

# Dask tells what a task does by its name alone.
_SHUFFLES = re.compile("shuffle|broadcastjoin|hash-?join")
# These append to files, in whichever order they happen to run.
_DISK_WRITES = "shuffle-partition-"


def shuffled_apart(first: Any, second: Any) -> bool:
    """Return whether each collection has a shuffle that the other does not share."""
    of_first, of_second = _shuffle_tasks(first), _shuffle_tasks(second)
    return not (of_first <= of_second or of_second <= of_first)


def with_ordered_writes(parts: list[Delayed]) -> list[Delayed]:
    """Make each shuffle on disk write its partitions in turn, which fixes its result.

    The parts must share one graph, which is not optimised.
    """
    graph = dict(parts[0].dask)
    for key in list(graph):
        if _name(key).startswith(_DISK_WRITES) and key[1] > 0:
            graph[key] = (_after, (key[0], key[1] - 1), graph[key])
    layer = f"ordered-{_name(parts[0].key)}"
    ordered = HighLevelGraph.from_collections(layer, graph)
    return [Delayed(part.key, ordered, layer=layer) for part in parts]


def _after(earlier: Any, result: Any) -> Any:
    return result


def _shuffle_tasks(data: Any) -> set[Any]:
    keys = {key for key in data.__dask_graph__() if _SHUFFLES.search(_name(key))}
    if isinstance(data, da.Array):
        return keys
    # A frame names its writes anew at each use, but shares the tasks that read them.
    return {key for key in keys if not _name(key).startswith(_DISK_WRITES)}


def _name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)
