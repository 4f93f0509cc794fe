"""Workload files: what is refused, variants, and client counts."""
import tempfile
import unittest
from email import message_from_string
from pathlib import Path

from harness import BenchError, line, targets, workload

MEASURE = '[measure]\nscript = "SELECT 1"\n'
FAULTS = {
    "scale = ": "not valid TOML",
    "scale = 1": r"no \[measure\] table",
    "scael = 1\n" + MEASURE: 'unknown key "scael"; did you mean "scale"',
    'scale = "big"\n' + MEASURE: '"scale" must be a whole number',
    MEASURE + "clients = true": '"clients" must be a whole number',
    MEASURE + "clients = 0": '"clients" must be above 0',
    MEASURE + "percentile = nan": '"percentile" must be above 0',
    MEASURE + "percentile = 100": "must be below 100",
    MEASURE + 'protocol = "prepare"': 'did you mean "prepared"',
    MEASURE + 'builtin = "select-only"': 'either "script" or "builtin"',
    MEASURE + 'args = ["-R", 5]': 'every item of "args" must be text',
    MEASURE + 'args = ["-T", "5"]': "not -T",
    MEASURE + 'database = "port=1"': "plain name",
    '[measure]\nbuiltin = "select-only"': 'needs "scale"',
    "background = [1]\n" + MEASURE: "background 1 must be a table",
    "counted_transactions = [9, 2]\n" + MEASURE: "two rising numbers",
    "settings = { port = 1 }\n" + MEASURE: '"port" is set by the runner',
    "settings = { pg_stat_statements.max = 100 }\n" + MEASURE: "quote a name with a dot",
    MEASURE + "[variants.big]\nmeasure.client = 2": 'variant big: .* unknown key "client"',
    MEASURE + '[variants."../x"]': "may hold only letters",
}


class Workloads(unittest.TestCase):
    def write(self, text: str, name: str = "mine") -> Path:
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), f"{name}.toml")
        path.write_text(text)
        return path

    def test_each_fault_is_named_with_its_file(self) -> None:
        for text, message in FAULTS.items():
            with self.subTest(text), self.assertRaisesRegex(BenchError, f"mine.toml.*{message}"):
                workload.read_file(self.write(text))

    def test_selection(self) -> None:
        self.assertEqual([each.name for each in workload.select(["tpcb-x10", "tpcb"])], ["tpcb", "tpcb-x10"])
        self.assertRaisesRegex(BenchError, 'did you mean "partitions"', workload.select, ["partition"])
        self.assertRaisesRegex(BenchError, "cannot read", workload.select, ["absent.toml"])
        self.assertRaisesRegex(BenchError, "rename the file", workload.select, [str(self.write(MEASURE, "tpcb"))])

    def test_a_variant_changes_only_what_it_names(self) -> None:
        base, big, alone = workload.read_file(self.write(
            'settings = { a = 1, b = 2 }\nbackground = [{ script = "x", clients = 3 }]\n' + MEASURE +
            "[variants.big]\nsettings.b = 3\nbackground = [{ clients = 30 }]\n[variants.alone]\nbackground = []"))
        self.assertEqual((big.name, big.family, big.settings), ("mine-big", "mine", {"a": 1, "b": 3}))
        self.assertEqual(big.background, [workload.Load(script="x", clients=30)])
        self.assertEqual((alone.background, alone.measure), ([], base.measure))

    def test_clients_follow_the_cores(self) -> None:
        known = workload.catalog()
        for each in known.values():
            self.assertEqual(each.for_cores(2), each)
        clients = {name: [load.clients for load in known[name].for_cores(64).loads]
                   for name in ("select-only", "temp-tables", "starved-writer", "noisy-neighbour", "hot-spinlock")}
        self.assertEqual(clients, {"select-only": [256], "temp-tables": [1000, 64], "starved-writer": [256, 1],
                                   "noisy-neighbour": [1, 60], "hot-spinlock": [1024]})

    def test_targets_and_experiments_name_real_workloads(self) -> None:
        names = {*targets.GAINS, *targets.FEWER_INSTRUCTIONS, *targets.NO_LOSS, *line.COUNTED,
                 *targets.MAX_INSTRUCTIONS, *targets.MAX_ATOMICS,
                 *(name for share in targets.SHARES for name in share[:2]), *(name for _, name in line.SHOWN_BY)}
        self.assertEqual(names - set(workload.catalog()), set())

    def test_each_patch_has_a_workload_that_shows_it(self) -> None:
        shown = {path.name[:4]: line.shown_by(message_from_string(path.read_text())["Subject"].replace("\n", "")
                                              .removeprefix("[PATCH] "))
                 for path in (line.BENCH.parent / "patches").glob("*.patch")}
        self.assertEqual([shown[number] for number in ("0003", "0007", "0030", "0034")],
                         ["weak-beside-strong", "strong-locks", "migration", "shared-index"])
        with self.assertRaisesRegex(BenchError, "no workload shows"):
            line.shown_by("heap: Do something new")
