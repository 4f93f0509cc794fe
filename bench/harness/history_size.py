"""The size of a week's history, the time and memory that its functions take, and the CPU use of its workers.

The installation needs pg_contention, and the headers and compiler to build bench/history_generator.
Only throw-away servers are started.
"""
import argparse
import contextlib
import re
import time
from pathlib import Path

from . import BenchError
from .options import positive
from .process import execute, say, scratch_folder, spawn, wait_until
from .report import Row, table
from .server import Lab, Peer, Server, open_install
from .workload import Load, Settings, Workload

GENERATOR = Path(__file__).resolve().parent.parent / "history_generator"
PARTS = ["size", "workers"]
SETTINGS: Settings = {"shared_preload_libraries": "pg_contention", "compute_query_id": "on", "shared_buffers": "32MB"}
SETUP = "CREATE EXTENSION pg_contention"
WEEK = 7 * 24
CANCEL_MS = 50

# The generated hours end where the present one begins.
FUNCTIONS = {
    "activity": ["hour"], "waits": ["hour"], "lock_tree_at": ["moment"], "past_deadlocks": ["hour", "day"],
    "top_blockers": ["hour", "day"], "diagnose": ["hour", "day"], "activity_summary": ["hour", "day"],
    "activity_chart": ["hour", "day"], "report": ["hour", "day"],
}
PERIODS = {"moment": ":'end'::timestamptz - interval '2370 s'",
           "hour": ":'end'::timestamptz - interval '1 hour', :'end'",
           "day": ":'end'::timestamptz - interval '1 day', :'end'"}

SLEEPER = """\\set customer random(1, 1000000)
SELECT pg_sleep(2 + :customer / 1e6) FROM (VALUES (1)) AS orders (id)
WHERE :customer IN (:customer, 1, 2) OR 'customer :customer' = 'a text of a length that an application might send';
"""
IDLE = "\\sleep 100 s\n"


def build_generator(lab: Lab) -> Path:
    folder = lab.scratch / "generator"
    folder.mkdir()
    execute(["make", "-s", "-f", GENERATOR / "Makefile", f"PG_CONFIG={lab.baseline.program('pg_config')}"],
            folder / "log")
    return folder / "history_generator"


def generate(server: Server, end: str, hours: int, sessions: int) -> str:
    """Returns the megabytes that were made, before the writer has seen whether they fit."""
    say(f"Generating {hours} hours")
    made = server.psql(f"SELECT generate_history('{end}', {hours}, {sessions}) / 1048576")
    server.psql("SELECT pg_reload_conf()")
    wait_until(lambda: server.psql(f"""SELECT history_since <= '{end}'::timestamptz - interval '{hours - 1} hours'
                                       FROM contention.info""") == "t", "the writer to find the files", 0.2)
    return made


def measure(server: Server, end: str, function: str, period: str) -> tuple[int, float, int]:
    """The rows, the best of three times in milliseconds, and the session's peak memory in megabytes."""
    call = f"SELECT count(*) FROM contention.{function}({PERIODS[period]});\n"
    output = server.psql("\\timing on\n" + 3 * call + "\\timing off\nSELECT pg_read_file('/proc/self/status');",
                         f"-vend={end}")
    return (int(output.split()[0]), min(map(float, re.findall(r"^Time: ([\d.]+)", output, re.M))),
            int(re.findall(r"VmHWM:\s+(\d+)", output)[0]) // 1024)


def cancel_row(server: Server, function: str) -> Row:
    output = server.psql(f"""\\set ON_ERROR_STOP off
                             SET statement_timeout = {CANCEL_MS};
                             \\timing on
                             SELECT count(*) FROM contention.{function}('-infinity');""")
    taken = re.findall(r"^Time: ([\d.]+)", output, re.M)[0]
    return [function, f"{float(taken):.0f}" if "statement timeout" in output else "done before it"]


def print_size(lab: Lab, sessions: int) -> None:
    library = build_generator(lab)
    workload = Workload("history", Load(builtin="select-only"), setup=SETUP, settings=SETTINGS)
    with lab.serve(workload, Peer("server", lab.baseline)) as (server, _):
        server.psql(f"CREATE FUNCTION generate_history(timestamptz, int, int) RETURNS int8 AS '{library}' LANGUAGE C")
        installed = server.psql("SELECT proname FROM pg_proc WHERE pronamespace = 'contention'::regnamespace").split()
        functions = {name: periods for name, periods in FUNCTIONS.items() if name in installed}
        end = server.psql("SELECT date_trunc('hour', now(), 'UTC')")

        generate(server, end, WEEK // 10, sessions)
        tenth = {name: measure(server, end, name, periods[0])[1] for name, periods in functions.items()}
        made = generate(server, end, WEEK, sessions)
        rows = []
        for name, periods in functions.items():
            for period in periods:
                count, taken, memory = measure(server, end, name, period)
                rows.append([name, period, str(count), f"{taken:.0f}",
                             f"{tenth[name]:.0f}" if period != "day" else "", str(memory)])

        size = server.psql("""SELECT round(history_bytes / 1048576.0), current_setting('pg_contention.max_disk'),
                                     date_trunc('minute', now() - history_since),
                                     date_trunc('minute', now() - history_thinned_until)
                              FROM contention.info""").split("|")
        print(table(f"A week with {sessions} active sessions",
                    ["MB made", "MB kept", "max_disk", "Reaches back", "Every second for"], [[made, *size]]), end="")
        print(table("Functions", ["Function", "Period", "Rows", "ms", "ms with a tenth of the history", "Peak MB"],
                    rows), end="")
        print(table(f"Reading the whole week with statement_timeout = {CANCEL_MS} ms", ["Function", "ms"],
                    [cancel_row(server, name) for name in functions if name != "lock_tree_at"]), end="")


def workers_ns(server: Server) -> dict[str, int]:
    """The CPU time so far of each of our lasting workers."""
    times = {}
    postmaster = server.postmaster.pid
    for pid in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split():
        with contextlib.suppress(OSError):
            if found := re.search(r"pg_contention (sampler|activity|history writer)",
                                  Path(f"/proc/{pid}/cmdline").read_text()):
                times[found[1]] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])
    return times


def worker_row(lab: Lab, connections: int, active: int, seconds: int) -> Row:
    say(f"Watching the workers with {active} of {connections} connections active")
    loads = [Load(script, clients=clients, protocol="simple")
             for script, clients in ((SLEEPER, active), (IDLE, connections - active)) if clients > 0]
    workload = Workload("history", loads[0], setup=SETUP, settings=SETTINGS | {"max_connections": connections + 20})
    with lab.serve(workload, Peer("server", lab.baseline)) as (server, _), contextlib.ExitStack() as clients:
        for number, load in enumerate(loads):
            clients.enter_context(spawn(server.pgbench(load, f"load{number}", "-T", "1000"),
                                        server.home / f"load{number}.out", env=server.env))
        wait_until(lambda: server.psql(f"""SELECT count(*) >= {connections} AND count(queryid) >= {active}
                                           FROM (SELECT query_id AS queryid FROM pg_stat_activity
                                                 WHERE application_name = 'pgbench') clients""") == "t",
                   "the clients to start", 0.5)
        before, start = workers_ns(server), time.monotonic()
        time.sleep(seconds)
        after, elapsed = workers_ns(server), time.monotonic() - start
    return [str(connections), str(active), *(f"{(after[name] - before[name]) / 1e7 / elapsed:.2f}" if name in after
                                             else "" for name in ("activity", "history writer", "sampler"))]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="an installation with pg_contention")
    parser.add_argument("--only", choices=PARTS, help="run one part")
    parser.add_argument("--sessions", type=positive, default=50, help="active sessions (default 50)")
    parser.add_argument("--connections", type=positive, default=1000, help="for the workers (default 1000)")
    parser.add_argument("--seconds", type=positive, default=10, help="to watch the workers (default 10)")
    args = parser.parse_args()
    if not 2 <= args.sessions <= args.connections:
        parser.error("--sessions must be from 2 to --connections")
    return args


def main() -> int:
    args = parse_arguments()
    with scratch_folder() as scratch:
        install = open_install(args.prefix, scratch)
        if not install.has_extension("pg_contention"):
            raise BenchError(f'{args.prefix} lacks pg_contention; run "make install" with its pg_config')
        lab = Lab(scratch, install, 2, None)
        if args.only != "workers":
            print_size(lab, args.sessions)
        if args.only != "size":
            print(table("Workers' CPU use, in percent of a core",
                        ["Connections", "Active", "Activity worker", "History writer", "Stock's 10 ms sampler"],
                        [worker_row(lab, args.connections, active, args.seconds)
                         for active in (args.sessions, args.connections)]), end="")
    return 0
