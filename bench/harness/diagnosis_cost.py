"""What contention.diagnosis and the activity worker cost with 1,000 connections.

The installation, stock or patched, needs pg_contention.  Only throw-away servers are started.
"""
import argparse
import contextlib
import re
import statistics
import time
from pathlib import Path

from . import BenchError
from .options import positive
from .process import say, scratch_folder, spawn, wait_until
from .report import Row, table
from .server import Lab, Peer, Server, open_install
from .workload import Load, Settings, Workload

READS = 10

# The waiters' own deadlock checks are put off, so that they do not run while the view is timed.
SETTINGS: Settings = {"shared_preload_libraries": "pg_contention", "compute_query_id": "on", "deadlock_timeout": "1h",
                      "shared_buffers": "128MB", "max_connections": 1100}
SETUP = "CREATE EXTENSION pg_contention; CREATE TABLE wanted ();"
IDLE = "SELECT 1;\n\\sleep 2000 s\n"
HOLD = "BEGIN;\nLOCK wanted IN SHARE MODE;\n\\sleep 2000 s\n"
WAIT = "BEGIN;\nLOCK wanted IN ROW EXCLUSIVE MODE;\n"
SCENES = {
    "1,000 idle": [Load(IDLE, clients=1000, protocol="simple")],
    "800 idle, 100 holders, 100 waiters": [Load(IDLE, clients=800, protocol="simple"),
                                           Load(HOLD, clients=100, protocol="simple"),
                                           Load(WAIT, clients=100, protocol="simple")],
    "500 holders, 500 waiters": [Load(HOLD, clients=500, protocol="simple"),
                                 Load(WAIT, clients=500, protocol="simple")],
}
STARTED = "SELECT count(*) FROM pg_stat_activity WHERE query ~ '^(SELECT 1|LOCK)'"

# A temporary file would be an error.  The memory is read while the backend is still connected.
READ = """SELECT pg_backend_pid() AS backend \\gset
\\setenv BACKEND :backend
SET temp_file_limit = 0;
\\timing on
""" + "SELECT 'findings ' || count(*) FROM contention.diagnosis;\n" * READS + """\\timing off
\\! grep RssAnon /proc/$BACKEND/status
"""


def worker_seconds(server: Server) -> float:
    pid = server.postmaster.pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a backend that has just left
            if b"pg_contention activity" in Path(f"/proc/{child}/cmdline").read_bytes():
                return int(Path(f"/proc/{child}/schedstat").read_text().split()[0]) / 1e9
    raise BenchError("the activity worker is not running; is pg_contention 1.1 or later installed?")


def scene_row(lab: Lab, name: str, seconds: int) -> Row:
    say(f"Staging {name}")
    loads = SCENES[name]
    workload = Workload(name, loads[0], background=loads[1:], setup=SETUP, settings=SETTINGS)
    with lab.serve(workload, Peer("server", lab.baseline)) as (server, _), contextlib.ExitStack() as stack:
        clients = 0
        for number, load in enumerate(loads):
            log = server.home / f"load{number}.out"
            stack.enter_context(spawn(server.pgbench(load, log.stem, "-t", "1"), log, env=server.env))
            clients += load.clients
            wait_until(lambda: int(server.psql(STARTED)) == clients, "the clients to settle", 0.5)

        before, start = worker_seconds(server), time.monotonic()
        time.sleep(seconds)
        share = (worker_seconds(server) - before) / (time.monotonic() - start)
        output = server.psql(READ)

    times = [float(ms) for ms in re.findall(r"^Time: ([\d.]+) ms", output, re.M)]
    return [name, f"{share:.2%}", re.findall(r"findings (\d+)", output)[-1], f"{times[0]:.0f}",
            f"{statistics.median(times[1:]):.0f}", str(int(re.findall(r"RssAnon:\s+(\d+)", output)[0]) // 1024)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="an installation with pg_contention")
    parser.add_argument("--seconds", type=positive, default=10, help="for which the worker is watched (default 10)")
    args = parser.parse_args()

    with scratch_folder() as scratch:
        install = open_install(args.prefix, scratch)
        if not install.has_extension("pg_contention"):
            raise BenchError(f'{args.prefix} lacks pg_contention; add it with "make install"')
        lab = Lab(scratch, install, 2, None)
        print(table("The activity worker, and reading diagnosis with temporary files forbidden",
                    ["Sessions", "Worker's share of a core", "Findings", "First read, ms", "Later reads, ms",
                     "Reader's private MB"],
                    [scene_row(lab, name, args.seconds) for name in SCENES]), end="")
    return 0
