"""The figures that the series must reach, and whether some results do."""
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from .results import COUNTS, RESETS, TIMING, Record, Results
from .stats import Ratio, paired_ratio, verdict

GAINS = {"partitions": 6, "partitions-beside-locks": 6, "partitions-5k": 30, "partitions-5k-beside-locks": 30,
         "strong-locks": 4, "temp-tables": 2, "noisy-neighbour": 25,
         "noisy-neighbour-ordinary-role": 25, "starved-writer": 4, "shared-lwlock": 1.25,
         "hot-row": 5, "hot-row-tail": 7, "migration": 40, "notify": 10, "shared-index": 1.3}
# The patched server's speed on one workload, as a share of its speed on another.
SHARES = [("strong-locks", "strong-locks-100", 0.9), ("temp-tables", "temp-tables-no-idle", 0.85),
          ("after-big-transaction", "select-only", 0.95),
          ("after-big-transaction", "after-big-transaction-none", 0.95)]
FEWER_INSTRUCTIONS = {"indexes": 1.2, "select-only": 1.15, "select-only-preloaded": 1.07}
MAX_INSTRUCTIONS = {"partitions": 100_000}
NO_LOSS = ("strong-beside-weak", "idle-beside-churn", "evicting-writers", "tpcb", "small-buffers", "hot-spinlock")
MAX_ATOMICS = {"select-only": 19, "select-only-preloaded": 19, "shared-index": 19_000}
READERS_KEEP = 0.8
MIGRATIONS_KEEP = 0.5  # a turn has only two or three
EXTENSION_COST = 1.02
RECORDED = ("select-only", "tpcb", "partitions")
LOCK_TREE_MS = 1000
LOCK_TREE_GROWTH = 15  # "about linearly", for ten times the waiters
GROWTH = 10


@dataclass(frozen=True)
class Outcome:
    workload: str
    target: str
    measured: str
    status: str


def bound(workload: str, target: str, ratio: Ratio | None, limit: float, at_most: bool = False) -> list[Outcome]:
    """Judge by the estimate, and say so when the interval reaches across the limit."""
    if not ratio:
        return []
    status = "met" if (ratio.value <= limit if at_most else ratio.value >= limit) else "missed"
    if not ratio.interval or ratio.interval[0] < limit < ratio.interval[1]:
        status += ", unresolved"
    return [Outcome(workload, target, str(ratio), status)]


def exact(workload: str, target: str, measured: str, met: bool) -> Outcome:
    return Outcome(workload, target, measured, "met" if met else "missed")


def speed_targets(results: Results) -> Iterator[Outcome]:
    for name, gain in GAINS.items():
        if record := results.get(name):
            yield from bound(name, f"{gain:g}x stock", record.gain("patched"), gain)
    for name, other, share in SHARES:
        if (record := results.get(name)) and (reference := results.get(other)):
            ratio = paired_ratio(record.speeds("patched"), reference.speeds("patched"))
            yield from bound(name, f"{share:g}x {other}", ratio, share)
    if record := results.get("starved-writer"):
        for key, what in (("background_tps", "scans"), ("background_rows", "rows")):
            ratio = paired_ratio(record.series("patched", key), record.series("stock", key))
            yield from bound(record.workload, f"readers keep {READERS_KEEP:g}x, in {what}", ratio, READERS_KEEP)
    for name in ("migration", "migration-never-free"):
        if record := results.get(name):
            old, new = (sum(record.series(peer, "background_tps")) for peer in ("stock", "patched"))
            if old:
                yield exact(name, "the DDL still completes", f"{new / old:.2f}x as often", new / old >= MIGRATIONS_KEEP)
    for record in results.of_kind(TIMING):
        if (record.workload in NO_LOSS or record.suite == "losses") and (ratio := record.gain("patched")):
            said = verdict(ratio, record.gain("control"))
            status = {"faster": "met", "slower": "missed", "unresolved": "met, unresolved"}[said]
            yield Outcome(record.workload, "no loss beyond the noise", str(ratio), status)


def count_targets(results: Results) -> Iterator[Outcome]:
    def counted(name: str, peer: str, key: str, kind: str = COUNTS) -> float | None:
        return next(iter(results.series(name, kind, peer, key)), None)

    for name, gain in FEWER_INSTRUCTIONS.items():
        if (old := counted(name, "stock", "instructions")) and (new := counted(name, "patched", "instructions")):
            yield exact(name, f"{gain:g}x fewer instructions", f"{old / new:.3f}x", old / new >= gain)
    for name, limit in MAX_INSTRUCTIONS.items():
        if new := counted(name, "patched", "instructions"):
            yield exact(name, f"at most {limit:,} instructions", f"{new:,.0f}", new <= limit)
    for name, limit in MAX_ATOMICS.items():
        if atomics := counted(name, "patched", "atomics"):
            yield exact(name, f"at most {limit:,} atomics", f"{atomics:,.1f}", round(atomics, 1) <= limit)
    for name in ("select-only", "tpcb"):
        bare, loaded = (counted(each, "patched", "instructions") for each in (name, f"{name}-preloaded"))
        if bare and loaded:
            yield exact(f"{name}-preloaded", f"at most {EXTENSION_COST:g}x the instructions of {name}",
                        f"{loaded / bare:.3f}x", loaded / bare <= EXTENSION_COST)
    for name, peer in product(RECORDED, ("stock", "patched")):
        bare, loaded = (counted(each, peer, "instructions") for each in (name, f"{name}-recording"))
        if bare and loaded:
            yield exact(f"{name}-recording", f"at most {EXTENSION_COST:g}x the instructions of {name}, on {peer}",
                        f"{loaded / bare:.3f}x", loaded / bare <= EXTENSION_COST)
    for name in ("noisy-neighbour", "noisy-neighbour-ordinary-role"):
        if (resets := counted(name, "patched", "resets", RESETS)) is not None:
            yield exact(name, "no cache resets", f"{resets:.0f}", resets == 0)


def growth(results: Results, record: Record, peer: str, key: str = "") -> Ratio | None:
    """How many times the larger size costs the smaller: in time a transaction, or in the figure `key`."""
    parent = results.get(record.parent)
    if not parent:
        return None
    large, small = (record, parent) if record.size_factor > 1 else (parent, record)
    if key:
        return paired_ratio(large.series(peer, key), small.series(peer, key))
    return paired_ratio(small.speeds(peer), large.speeds(peer))


def growth_targets(results: Results) -> Iterator[Outcome]:
    for record in results.of_kind(TIMING):
        if not record.size_factor:
            continue
        limit = LOCK_TREE_GROWTH if record.parent == "lock-tree" else GROWTH
        yield from bound(record.workload, f"time grows at most {limit}x", growth(results, record, "patched"),
                         limit, at_most=True)
        memory = [ratio.value for key in ("backend_kb", "shared_mb")
                  if (ratio := growth(results, record, "patched", key))]
        if memory:
            yield exact(record.workload, f"memory grows at most {GROWTH}x", f"{max(memory):.2f}x",
                        max(memory) <= GROWTH)
    if times := results.series("lock-tree", TIMING, "patched", "figure"):
        yield exact("lock-tree", f"at most {LOCK_TREE_MS} ms", f"{max(times):.1f} ms", max(times) <= LOCK_TREE_MS)


def judge(results: Results) -> list[Outcome]:
    """The outcome of each target that the results bear on."""
    outcomes = [*speed_targets(results), *count_targets(results), *growth_targets(results)]
    return sorted(outcomes, key=lambda outcome: outcome.workload)
