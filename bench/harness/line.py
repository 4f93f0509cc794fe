"""bench/line: the methods of the first generation's experiments, on every step from before it to ours."""
import argparse
import re
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

from . import BenchError, line_report, options, workload as workloads
from .counting import count_lwlocks, need_valgrind
from .process import say, scratch_folder
from .results import LWLOCKS, Results
from .schedule import Job, Schedule
from .server import Lab, Peer, open_install
from .workload import Workload

BENCH = Path(__file__).resolve().parent.parent
EXPERIMENTS = ("ladder", "tcp", "sinval", "buffers", "lwlocks", "copies", "patches")
QUICK_ROUNDS = 3
LADDER, FULL_LADDER = (1, 8, 32, 128, 256), (1, 8, 16, 32, 64, 128, 256)
FULL_SCALE = 100
# The workload that shows a patch, by the first pattern that its subject matches.
SHOWN_BY = [("lockset", "partitions-5k"),
            ("lock:.*PREPARE", "two-phase"), ("fastlock.*table", "after-big-transaction"),
            ("fastlock.*counters", "weak-beside-strong"), ("fastlock.*shared catalogs", "connection-storm"),
            ("fastlock.*strong lockers", "strong-locks"), ("fastlock|lockset", "partitions"),
            ("sinval.*scan", "many-plans"), ("sinval.*replay", "long-replay"), ("sinval.*doze", "temp-tables"),
            ("sinval", "noisy-neighbour"), ("lwlock.*(writer|turn)", "starved-writer"), ("lwlock", "shared-lwlock"),
            ("spinlock", "hot-spinlock"), ("deadlock|rowqueue", "hot-row"), ("lockyield", "migration"),
            ("notify", "notify"), ("bufhint|bufversion|nbtree", "shared-index"),
            ("lazy-vxid|lockstats|snapshot", "select-only")]
COUNTED = ("select-only", "shared-index", "partitions")


def shown_by(subject: str) -> str:
    for pattern, name in SHOWN_BY:
        if re.match(pattern, subject):
            return name
    raise BenchError(f'no workload shows the patch "{subject.strip()}"; add one to SHOWN_BY in bench/harness/line.py')


def patch_number(step: str) -> int | None:
    """Of a step such as "36-0032-notify".  Stock counts as patch 0, and the steps before it as none."""
    if step[3:] == "stock":
        return 0
    return int(step[3:7]) if step[3:7].isdecimal() else None


class Line:
    """The installations that bench/build-line made, as peers, and the experiments on them."""

    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        if not (args.installs / ".complete").exists():
            raise BenchError(f"{args.installs} holds no finished line; run bench/build-line {args.installs}")
        folders = sorted(args.installs.glob("[0-9][0-9]-*"))
        self.steps = [Peer(folder.name, open_install(folder, scratch)) for folder in folders]
        self.subjects = {folder.name: (folder / "subject").read_text() for folder in folders}
        self.ours = replace(self.steps[-1], name="ours")
        self.args, self.catalog = args, workloads.catalog()

    def peers(self, *names: str) -> list[Peer]:
        """Steps up to stock by name, a "+" marking a part put back; then the whole series."""
        if missing := {name.lstrip("+") for name in names} - {step.name[3:] for step in self.steps}:
            raise BenchError(f'the line in {self.args.installs} lacks "{min(missing)}"; build it whole, or use --since')
        return [*(replace(next(step for step in self.steps if step.name[3:] == name.lstrip("+")), name=name)
                  for name in names), self.ours]

    def workload(self, name: str) -> Workload:
        workload = self.catalog[name].for_cores(self.args.cores)
        scale = self.args.scale or (FULL_SCALE if self.args.full else 0)
        return replace(workload, scale=scale) if scale and name in ("select-only", "small-buffers") else workload

    def select_only(self, experiment: str, clients: int) -> Workload:
        return replace(self.workload("select-only").with_clients(clients), name=f"{experiment}-{clients}",
                       suite=experiment, beside=experiment, counted_transactions=[],
                       min_seconds=2 if clients > 100 else 1)  # every session first fills its caches

    def ladder(self) -> list[Job]:
        peers = self.peers("before", "+fast-path", "+lazy-vxid", "stock")
        return [Job(self.select_only("ladder", n), peers) for n in (FULL_LADDER if self.args.full else LADDER)]

    def tcp(self) -> list[Job]:
        """In the ladder's rounds, which give the figures for a Unix socket."""
        return [Job(replace(self.select_only("tcp", n), tcp=True, beside="ladder"), self.peers("before", "stock"))
                for n in (8, 256)]

    def sinval(self) -> list[Job]:
        loads = [self.select_only("sinval", n) for n in (1, 8, 32, 80)]
        return [Job(replace(load, measure=replace(load.measure, protocol="simple")),
                    self.peers("+lazy-vxid", "+sinval-flag")) for load in loads]

    def buffers(self) -> list[Job]:
        workload = replace(self.workload("small-buffers"), name="buffers", suite="buffers", counted_transactions=[])
        return [Job(workload, self.peers("+sinval-flag", "stock"))]

    def lwlocks(self) -> list[Job]:
        workload = self.select_only("lwlocks", 16 * self.args.cores)
        workload = replace(workload, measure=replace(workload.measure, transactions=2000), timed=False)
        return [Job(workload, self.peers("before", "+fast-path", "+lazy-vxid", "+sinval-flag", "stock"))]

    def copies(self) -> list[Job]:
        workload = workloads.read_file(BENCH / "before/copies.toml")[0]
        return [Job(replace(workload.with_clients(n), name=f"copies-{n}", suite="copies", beside="copies"),
                    self.peers("+sinval-flag", "stock")) for n in (1, 2, 4, 8)]

    def patches(self) -> list[Job]:
        """Each of our patches against the step before it, and every step's instructions."""
        since = self.args.since
        patched = {number: step for step in self.steps if (number := patch_number(step.name)) is not None}
        if since not in patched or max(patched) == since:
            raise BenchError(f"the line in {self.args.installs} does not hold patch {since:04} and a later one")
        counted = [step for number, step in patched.items() if number == 0 or number >= since] if since else self.steps
        jobs = [Job(replace(self.workload(name), name=f"steps-{name}", timed=False), counted) for name in COUNTED]
        for number, step in patched.items():
            if number > since and number - 1 in patched:
                name = shown_by(self.subjects[step.name])
                workload = replace(self.workload(name), name=f"patch-{step.name}", parent=name, suite="patches",
                                   beside=f"patch-{step.name}", counted_transactions=[], count_resets=False)
                jobs.append(Job(workload, [patched[number - 1], replace(step, settings=workload.patched_settings)]))
        return jobs


def parse_arguments() -> argparse.Namespace:
    parser = options.new_parser("Rerun the published experiments on before, stock and ours.", "bench-results/line")
    parser.add_argument("experiments", nargs="*", metavar="EXPERIMENT", help=f"of {', '.join(EXPERIMENTS)}; all")
    parser.add_argument("--installs", type=Path, metavar="FOLDER",
                        help="a line that bench/build-line made; without it, install/line is built")
    parser.add_argument("--since", type=options.positive, default=0, metavar="PATCH",
                        help="only the patches after this number, each against the one before; builds no others")
    args = options.parse(parser, QUICK_ROUNDS)
    if args.since:
        if set(args.experiments) - {"patches"}:
            parser.error('--since runs only the experiment "patches"')
        args.experiments = ["patches"]
    for name in args.experiments:
        if name not in EXPERIMENTS:
            parser.error(f'there is no experiment "{name}"; {workloads.suggestion(name, list(EXPERIMENTS))}')
    return args


def build(folder: Path, since: int) -> Path:
    with subprocess.Popen([BENCH / "build-line", folder, *([str(since)] if since else [])]) as builder:
        try:
            if builder.wait() != 0:
                raise BenchError("the line was not built")
        finally:
            builder.send_signal(signal.SIGTERM)
    return folder


def tabulate_lwlocks(schedule: Schedule, job: Job) -> None:
    """Saved with one entry for each server and lock, named "SERVER LOCK"."""
    record = schedule.new_record(job, LWLOCKS)
    with schedule.surviving(job.workload, "counting"):
        for peer in job.peers:
            say(f"Counting LWLocks on {peer.name}")
            for lock, row in count_lwlocks(schedule.lab, job.workload, peer).items():
                record.turns[f"{peer.name} {lock}"] = [row]
        record.save(schedule.output)


def run(args: argparse.Namespace) -> list[str]:
    """Measure and save; return the workloads that failed."""
    names = [name for name in EXPERIMENTS if name in args.experiments or not args.experiments]
    counting = "patches" in names and not (args.no_count or args.load_only)
    if counting:
        need_valgrind()
    args.installs = args.installs or build(BENCH.parent / "install/line", args.since)
    with scratch_folder() as scratch:
        line = Line(args, scratch)
        lab = Lab(scratch, line.peers("stock")[0].install, args.cores, args.data_cache)
        schedule = Schedule(lab, args.output, args.rounds, args.seconds)
        jobs = schedule.load([job for name in names for job in getattr(line, name)()])
        if not (args.count or args.load_only):
            schedule.time([job for job in jobs if job.workload.timed])
            for job in jobs:
                if job.workload.suite == "lwlocks":  # how often a lock blocks depends on a quiet machine too
                    tabulate_lwlocks(schedule, job)
        for job in jobs if counting else []:
            schedule.count(job)
        return schedule.failed


def main() -> int:
    args = parse_arguments()
    failed = [] if args.report else run(args)
    if args.report or (not args.load_only and any(args.output.glob("records/*.json"))):
        line_report.publish(Results(args.report or [args.output]), args.output)
    if failed:
        raise BenchError(f"no new results for {', '.join(failed)}: see above")
    return 0
