"""Measures speed and cost, each beside its baseline, and prints the table."""

import argparse
import os
import platform
import sys
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import chain, groupby
from multiprocessing import get_context
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import accounts, costs, loads, notices, overhead, profiles, queries, replay, storms
from bench.process import Package
from bench.results import Result, gathered, table
from nonstarter.model import Cloud
from tests.support.offline import go_offline

Results = Iterator[Result]

TIMED: dict[str, Callable[[Path], Results]] = {
    "cold": lambda folder: _beside_bare(overhead.cold, folder),
    "warm": lambda folder: _beside_bare(overhead.warm, folder),
    "replay": replay.replay,
    "scaling": replay.scaling,
    "backlog": replay.backlog,
    "log": replay.log,
    "storm": lambda folder: _on_each_cloud(storms.storm, folder),
    "stuck": lambda folder: _on_each_cloud(costs.stuck, folder),
    "profile": lambda folder: chain(
        profiles.of_lambda(_package(Cloud.AWS, folder)), profiles.of_replay(folder)
    ),
}
WAITING: dict[str, Callable[[Package], Results]] = {
    "pages": storms.pages,
    "queues": accounts.queues,
    "queries": queries.queries,
    "slack": notices.slack,
    "healthy": loads.healthy,
    "sweep": loads.sweep,
    "arrays": loads.arrays,
    "month": costs.month,
    "idle": costs.idle,
}
LINES = [*TIMED, *WAITING]


def measure(names: Collection[str], folder: Path) -> Results:
    """Run the benchmarks: those that need the CPU alone, and those that mostly wait in parallel."""
    for name in filter(names.__contains__, TIMED):
        print(f"Timing: {name}", file=sys.stderr)
        yield from TIMED[name](folder)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        counting = [
            (name, pool.submit(gathered, WAITING[name], _package(cloud, folder)))
            for name in filter(names.__contains__, WAITING)
            for cloud in Cloud
        ]
        for name, runs in groupby(counting, key=itemgetter(0)):
            print(f"Waiting for: {name}", file=sys.stderr)
            yield from (result for _, run in runs for result in run.result())


def _on_each_cloud(line: Callable[[Package], Results], folder: Path) -> Results:
    return chain.from_iterable(line(_package(cloud, folder)) for cloud in Cloud)


def _beside_bare(line: Callable[[Package, Package], Results], folder: Path) -> Results:
    for cloud in Cloud:
        yield from line(_package(cloud, folder), _bare(cloud, folder))


@cache
def _package(cloud: Cloud, folder: Path) -> Package:
    return Package.built(cloud, folder / cloud)


@cache
def _bare(cloud: Cloud, folder: Path) -> Package:
    return _package(cloud, folder).bare(folder / f"bare-{cloud}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("lines", nargs="*", metavar="LINE", help=", ".join(LINES))
    names = parser.parse_args().lines or LINES
    if unknown := [name for name in names if name not in LINES]:
        parser.error(f"there is no line {unknown[0]!r}; choose from {', '.join(LINES)}")
    if sys.platform != "linux":
        sys.exit("The benchmarks read peak memory from /proc, so they need Linux.")
    go_offline(os.environ)
    load = os.getloadavg()[0]
    with TemporaryDirectory() as folder:
        results = list(measure(names, Path(folder)))
    print(f"\n{table(results)}\n")
    print(
        f"Python {platform.python_version()}, {os.cpu_count()} CPUs, load {load:.1f} at the start"
    )


if __name__ == "__main__":
    main()
