"""bench/hot-row-ladder: the hot-row workload with more and more clients, as a table and a chart."""
import argparse
import statistics
from dataclasses import replace
from pathlib import Path

from . import BenchError, charts, options, workload as workloads
from .process import scratch_folder
from .results import TIMING, Results
from .schedule import Job, Schedule
from .server import Lab, Peer, open_install

STEPS = "2,4,8,16,32,64,128,200,500,1000"
PREFIX = "hot-row-ladder-"
# With this, most waits of a long queue last long enough to run the deadlock detector.
EAGER_DETECTOR: workloads.Settings = {"deadlock_timeout": "200ms"}
Series = dict[str, dict[int, float]]


def client_counts(text: str) -> list[int]:
    return sorted({options.positive(word) for word in text.split(",")})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Measure one hot row with more and more clients.")
    add = parser.add_argument
    add("--stock", type=Path, metavar="PREFIX", required=True, help="the installation to compare with")
    add("--patched", type=Path, metavar="PREFIX", required=True, help="the installation to judge")
    add("--clients", type=client_counts, default=STEPS, help="the steps (%(default)s)")
    add("--rounds", type=options.positive, default=3, help="turns of each server at each step (%(default)s)")
    add("--seconds", type=options.positive, default=3, help="length of a turn (%(default)s)")
    add("--output", type=Path, default=Path("bench-results/hot-row-ladder"), metavar="FOLDER",
        help="add results here (%(default)s)")
    return parser.parse_args()


def measure(args: argparse.Namespace) -> list[str]:
    """Run every step and save its record; return the steps that failed."""
    base = workloads.catalog()["hot-row"]
    with scratch_folder() as scratch:
        installs = {"stock": open_install(args.stock, scratch), "patched": open_install(args.patched, scratch)}
        peers = [peer for name, install in installs.items()
                 for peer in (Peer(name, install), Peer(f"{name}, deadlock_timeout 200 ms", install, EAGER_DETECTOR))]
        # A turn must be long enough for each client to get past its slow first transactions.
        jobs = [Job(replace(base.with_clients(clients), name=f"{PREFIX}{clients}", min_seconds=1 + clients // 70),
                    peers) for clients in args.clients]
        args.output.mkdir(parents=True, exist_ok=True)
        schedule = Schedule(Lab(scratch, installs["stock"], 1, None), args.output, args.rounds, args.seconds)
        schedule.time(schedule.load(jobs))
        return schedule.failed


def medians(results: Results) -> Series:
    series: Series = {}
    for record in results.of_kind(TIMING):
        if record.workload.startswith(PREFIX):
            for peer in record.builds:
                series.setdefault(peer, {})[record.clients] = statistics.median(record.series(peer))
    return series


def table(series: Series) -> str:
    counts = sorted({count for points in series.values() for count in points})
    rows = [["clients", *series], ["---:"] * (len(series) + 1),
            *([str(count), *(f"{points[count]:,.0f}" for points in series.values())] for count in counts)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> int:
    args = parse_arguments()
    failed = measure(args)
    series = medians(Results([args.output]))
    (args.output / "hot-row-ladder.md").write_text(table(series))
    (args.output / "hot-row-ladder.svg").write_text(
        charts.curves("Clients that all update one row", "clients", "transactions a second", series))
    print(table(series), end="")
    if failed:
        raise BenchError(f"no new results for {', '.join(failed)}: see above")
    return 0
