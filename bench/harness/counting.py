"""Figures that are counted, not timed, and so hold on a busy machine too."""
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from . import BenchError
from .process import execute
from .results import Turn
from .server import Lab, Peer
from .turn import run_loads, run_measured
from .workload import Workload

DEFAULT_TRANSACTIONS = [200, 2200]
RESET_SECONDS = 6
LWLOCK_SERVER = "postgres-lwlock-stats"
LWLOCK_LINE = re.compile(r"^PID \d+ lwlock (\S+) (\S+): shacq (\d+) exacq (\d+) blk (\d+)", re.M)


@dataclass(frozen=True)
class Profiles:
    """Callgrind's files for a short session and a long one.  In their difference, start-up cancels."""
    short: str
    long: str
    extra_transactions: int


def need_valgrind() -> None:
    if not shutil.which("valgrind"):
        raise BenchError("counting needs valgrind; install it, or give bench/run or bench/line --no-count")


def totals(profile: str) -> tuple[int, int]:
    """A callgrind file's instructions and bus locks.  It leaves out zeros at the end of a line."""
    counts = [*map(int, "".join(re.findall(r"^totals: (.*)", profile, re.M)).split()), 0, 0]
    return counts[0], counts[1]


def backend_profiles(home: Path, postmaster: int) -> list[str]:
    """Callgrind's file for each backend, oldest first."""
    pid_max = int(Path("/proc/sys/kernel/pid_max").read_text())
    files = sorted(home.glob("count.*"), key=lambda path: (int(path.suffix[1:]) - postmaster) % pid_max)
    return [profile for path in files if totals(profile := path.read_text(errors="replace"))[0]]


def profile_sessions(lab: Lab, workload: Workload, peer: Peer, *callgrind_options: str) -> Profiles:
    """Run one client under callgrind, with no background load."""
    short, long = workload.counted_transactions or DEFAULT_TRANSACTIONS
    load = replace(workload.measure, clients=1, args=[], on_standby=False)
    if "-C" in workload.measure.args:
        raise BenchError("a workload that reconnects cannot be counted")
    if peer.install.version.startswith("18"):
        peer = replace(peer, settings=peer.settings | {"io_method": "sync"})
    with lab.new_home() as counts:
        command = ["valgrind", "-q", "--tool=callgrind", "--collect-bus=yes", "--toggle-collect=PostgresMain",
                   "--vgdb=no", f"--callgrind-out-file={counts}/count.%p", *callgrind_options,
                   str(peer.install.program("postgres"))]
        alone = replace(workload, measure=replace(workload.measure, on_standby=False), background=[])
        defines = [word for flag, value in zip(workload.measure.args, workload.measure.args[1:]) if flag == "-D"
                   for word in (flag, value)]
        with lab.serve(alone, peer, command) as (server, _):
            for transactions in (long, short, long):  # the first session warms shared buffers
                execute(server.pgbench(load, "counted", "--random-seed=1", "-t", str(transactions), *defines),
                        server.home / "counted.out", env=server.env)
            server.stop_cleanly()
        backends = backend_profiles(counts, server.postmaster.pid)
    if len(backends) != 6:  # pgbench opens a connection of its own before each session
        raise BenchError(f"callgrind saw {len(backends)} backends, not 6; is {peer.name}'s server stripped of symbols?")
    return Profiles(backends[-3], backends[-1], long - short)


def count_instructions(lab: Lab, workload: Workload, peer: Peer) -> Turn:
    """One client's backend, per transaction."""
    profiles = profile_sessions(lab, workload, peer)
    return {key: (many - few) / profiles.extra_transactions
            for key, few, many in zip(("instructions", "atomics"), totals(profiles.short), totals(profiles.long))}


def count_resets(lab: Lab, workload: Workload, peer: Peer) -> Turn:
    """Cache resets in the measured sessions, from the message that every server logs for one at DEBUG4."""
    with lab.serve(workload, peer) as (primary, standby):
        run_loads(primary, standby, workload, RESET_SECONDS, {"PGOPTIONS": "-c log_min_messages=debug4"})
        log = (standby if workload.measure.on_standby else primary).home / "server.log"
        return {"resets": log.read_bytes().count(b"cache state reset")}


def count_lwlocks(lab: Lab, workload: Workload, peer: Peer) -> dict[str, Turn]:
    """Acquisitions and blocks by LWLock name, per transaction, from a server built with LWLOCK_STATS."""
    with lab.serve(workload, peer, [peer.install.program(LWLOCK_SERVER)]) as (server, _):
        run_measured(server, workload.measure, 0, {})
        server.stop_cleanly()
        lines = LWLOCK_LINE.findall((server.home / "server.log").read_text(errors="replace"))
    transactions = workload.measure.clients * workload.measure.transactions
    table: dict[str, Turn] = {}
    for name, _instance, *counts in lines:
        row = table.setdefault(name, {"shared": 0, "exclusive": 0, "blocked": 0})
        for key, count in zip(row, counts):
            row[key] += int(count) / transactions
    return table
