"""Reproduce the figures of the manual's results page, as CSV tables."""

import argparse
import csv
import os
import platform
import tempfile
import time
from importlib import metadata
from pathlib import Path

import ablation
import beside_peers
import calibration
import cluster
import drift
import few_labels
import guesses
import hashed
import labeling
import linear
import many_labels
import margin
import scale
import speed
import streams
import trust
import widget
import width
from common import Data, ignore_iteration_limits
from joblib import cpu_count
from threadpoolctl import threadpool_info

import skadanorm

# Each takes the data, and returns its tables: one generator of rows for each file.
BENCHMARKS = {
    "few_labels": few_labels.tables,
    "ablation": ablation.tables,
    "tables": beside_peers.table_tables,
    "embeddings": beside_peers.embedding_tables,
    "many_labels": many_labels.tables,
    "scale": scale.tables,
    "width": width.tables,
    "streams": streams.tables,
    "labeling": labeling.tables,
    "labeling_speed": labeling.speed_tables,
    "calibration": calibration.tables,
    "search": trust.search_tables,
    "audit": trust.audit_tables,
    "guesses": guesses.tables,
    "extend": trust.extend_tables,
    "widget_speed": widget.tables,
    "linear_defaults": linear.default_tables,
    "linear": linear.accuracy_tables,
    "text": linear.text_tables,
    "speed": speed.tables,
    "hashed": hashed.tables,
    "margin": margin.tables,
    "drift": drift.tables,
    "dask": cluster.tables,
}
LIBRARIES = "scikit-learn numpy scipy dask graphlearning vowpalwabbit"
LIBRARIES += " scikit-activeml cleanlab asreview"
RESULTS = Path(__file__).resolve().parents[2] / "doc" / "results"


def processor():
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def environment():
    blas = {
        f"{pool['internal_api']} {pool['version']}, threads: {pool['num_threads']}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    facts = {"Processor": processor(), "Cores": cpu_count()}
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        facts["Memory"] = f"{memory / 2**30:.0f} GiB"
    facts["System"] = f"{platform.system()} {platform.machine()}"
    facts["BLAS"] = "; ".join(sorted(blas))
    facts["Python"] = platform.python_version()
    facts["skadanorm"] = skadanorm.__version__
    for library in LIBRARIES.split():
        try:
            facts[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            facts[library] = "not installed"
    return ({"Item": item, "Value": value} for item, value in facts.items())


def write(path, rows):
    """Print each row as it comes, and replace the file once the table is whole."""
    table = []
    for row in rows:
        if not table:
            print(f"\n{path.name}\n" + " | ".join(row))
        print(*row.values(), sep=" | ", flush=True)
        table.append(row)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, table[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(BENCHMARKS)}")
    parser.add_argument("--data", type=Path, required=True, help="see doc/datasets.rst")
    parser.add_argument("--output", type=Path, help="default: doc/results")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="only check that it runs: few sets and rows, into a temporary folder",
    )
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    if not args.data.is_dir():
        parser.error(f"{args.data} is not a folder")
    output = args.output or (Path(tempfile.mkdtemp()) if args.quick else RESULTS)
    output.mkdir(parents=True, exist_ok=True)

    ignore_iteration_limits()
    write(output / "environment.csv", environment())
    for name in args.names or BENCHMARKS:
        start = time.perf_counter()
        for table, rows in BENCHMARKS[name](Data(args.data, args.quick)).items():
            write(output / f"{table}.csv", rows)
        print(f"{name} took {time.perf_counter() - start:.0f} s", flush=True)
    print(f"\nThe tables are in {output}")


if __name__ == "__main__":
    main()
