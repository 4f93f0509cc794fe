"""bench/atomics: where one backend does atomic operations, once its caches are warm."""
import argparse
import re
from collections import Counter
from pathlib import Path

from . import options, workload as workloads
from .counting import Profiles, need_valgrind, profile_sessions
from .process import scratch_folder
from .report import Row, table
from .server import Lab, Peer, open_install

RARE = 0.005  # operations a transaction, below which a place is only summed up
Chain = tuple[str, ...]  # a function, its caller, and so on


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="List a transaction's atomic operations, by function and callers.")
    add = parser.add_argument
    add("prefix", type=Path, metavar="PREFIX", help="the installation to profile")
    add("workloads", nargs="*", metavar="WORKLOAD", default=["select-only"], help="as for bench/run; select-only")
    add("--callers", type=options.positive, default=3, help="how many callers tell places apart (%(default)s)")
    add("--data-cache", type=Path, metavar="FOLDER", help="keep loaded data here for later runs")
    return parser.parse_intermixed_args()


def atomics_by_chain(profile: str) -> Counter[Chain]:
    """Read a callgrind file with uncompressed names.  A line of costs has a position, instructions and atomics."""
    counts: Counter[Chain] = Counter()
    chain: Chain = ()
    lines = iter(profile.splitlines())
    for line in lines:
        if line.startswith("fn="):
            # Callgrind adds a depth to a recursive call's name, and gcc a suffix to a function that it has split.
            chain = tuple(name.partition(".")[0] for name in line[3:].split("'") if not name.isdecimal())
        elif line.startswith("calls="):
            next(lines)  # the callee's costs, which are listed again under its own name
        elif costs := re.fullmatch(r"[-+*\d]+ \d+ (\d+)", line):
            counts[chain] += int(costs[1])
    return counts


def rows(profiles: Profiles) -> list[Row]:
    counts = atomics_by_chain(profiles.long)
    counts.subtract(atomics_by_chain(profiles.short))
    rates = {chain: count / profiles.extra_transactions for chain, count in counts.items()}
    listed = sorted((chain for chain in rates if rates[chain] >= RARE), key=lambda chain: (-rates[chain], chain))
    total = sum(rates.values())
    return [*([f"{rates[chain]:,.2f}", chain[0], " < ".join(chain[1:])] for chain in listed),
            [f"{total - sum(rates[chain] for chain in listed):z,.2f}", "elsewhere", ""],
            [f"{total:,.2f}", "in all", ""]]


def main() -> int:
    args = parse_arguments()
    chosen = workloads.select(args.workloads)
    need_valgrind()
    with scratch_folder() as scratch:
        install = open_install(args.prefix, scratch)
        lab = Lab(scratch, install, 1, args.data_cache)
        for workload in chosen:
            profiles = profile_sessions(lab, workload, Peer(str(args.prefix), install),
                                        f"--separate-callers={args.callers}", "--compress-strings=no")
            print(table(f"Atomic operations a transaction, on {workload.name}", ["count", "in", "called from"],
                        rows(profiles)), end="", flush=True)
    return 0
