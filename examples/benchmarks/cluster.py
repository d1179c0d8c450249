"""Both estimators on a local Dask cluster, with more rows than a worker can hold."""

import time
from importlib.util import find_spec

import numpy as np
from common import error, figure, seconds

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier, distributed

N_FEATURES, N_CLASSES = 32, 4
N_PARTITIONS = 50
LABELS_PER_PARTITION = 10
CENTRES = np.random.default_rng(0).random((N_CLASSES, N_FEATURES), np.float32) / 2


def labels(index, n_rows):
    return np.random.default_rng([1, index]).integers(N_CLASSES, size=n_rows)


def few_labels(index, n_rows):
    return np.where(np.arange(n_rows) < LABELS_PER_PARTITION, labels(index, n_rows), -1)


def features(index, n_rows):
    # Uniform noise is the cheapest to draw, and every pass draws the rows anew.
    X = np.random.default_rng([2, index]).random((n_rows, N_FEATURES), np.float32)
    X += CENTRES[labels(index, n_rows)]
    return X


def generated(make, n_rows):
    import dask.array as da
    from dask import delayed

    sample = make(0, n_rows)
    parts = [delayed(make)(index, n_rows) for index in range(N_PARTITIONS)]
    return da.concatenate(
        [da.from_delayed(p, sample.shape, sample.dtype) for p in parts]
    )


def peak_memory(dask_worker):
    return max(dask_worker.monitor.quantities["memory"])


def measure(estimator, make_labels, n_rows, n_workers):
    import dask
    from dask.distributed import Client, LocalCluster

    X, y = generated(features, n_rows), generated(make_labels, n_rows)
    monitor = {
        "distributed.admin.system-monitor.interval": "100ms",
        "distributed.admin.system-monitor.log-length": None,
    }
    with (
        dask.config.set(monitor),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(labels, 0, 1)  # makes the workers import everything before timing
        start = time.perf_counter()
        model = distributed.fit(estimator, X, y, client=client)
        test_error = error(
            model, features(N_PARTITIONS, 20_000), labels(N_PARTITIONS, 20_000)
        )
        elapsed = time.perf_counter() - start
        peak = max(client.run(peak_memory).values())
        one_pass = seconds(X.max().compute)
    return {
        "Workers": n_workers,
        "Fit and test (s)": figure(elapsed),
        "Generating the rows once (s)": figure(one_pass, 2),
        "Error (%)": f"{test_error:.2f}",
        "Peak memory of a worker (MB)": figure(peak / 1e6),
    }


def table(data):
    n_rows = data.rows(10_000_000) // N_PARTITIONS
    n_labels = N_PARTITIONS * LABELS_PER_PARTITION
    for title, estimator, make_labels in (
        ("AdaNorm, all labels", AdaNormLogisticClassifier(random_state=0), labels),
        (
            f"S3VM, {n_labels} labels",
            BudgetedS3VMClassifier(random_state=0),
            few_labels,
        ),
    ):
        for n_workers in data.some([1, 2]):
            yield {"Model": title, **measure(estimator, make_labels, n_rows, n_workers)}


def tables(data):
    if not find_spec("distributed"):
        print("Skipping the Dask benchmark, which needs skadanorm[dask].")
        return {}
    return {"dask": table(data)}
