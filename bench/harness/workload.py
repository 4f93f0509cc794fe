"""Workload files: read, checked, expanded into variants and fitted to the machine."""
import difflib
import re
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from . import BenchError

FOLDER = Path(__file__).resolve().parent.parent / "workloads"
SUITES = ("main", "variants", "losses", "growth", "monitor", "recording")
REFERENCE_CORES = 2
MAX_SCALED_CLIENTS = 1024
Table = dict[str, Any]
Keys = dict[str, type | tuple[type, ...]]
Settings = dict[str, str | int | float | bool]

NUMBER = (int, float)
LOAD_KEYS: Keys = {
    "script": str, "builtin": str, "clients": int, "fixed_clients": bool, "protocol": str, "database": str,
    "user": str, "args": list, "on_standby": bool, "thread_each": bool}
MEASURE_KEYS: Keys = {**LOAD_KEYS, "percentile": NUMBER, "transactions": int}
BACKGROUND_KEYS: Keys = {**LOAD_KEYS, "settle": NUMBER, "idle": bool, "rows": str}
WORKLOAD_KEYS: Keys = {
    "about": str, "suite": str, "beside": str, "requires": list, "scale": int, "size": int, "size_factor": NUMBER,
    "setup": str, "settings": dict, "tuned_settings": dict, "patched_settings": dict, "read_only": bool,
    "min_seconds": int, "timed": bool, "counted_transactions": list, "count_resets": bool,
    "measure": dict, "background": list}
CHOICES = {"protocol": ("simple", "extended", "prepared"), "suite": SUITES,
           "builtin": ("select-only", "simple-update", "tpcb-like")}
# The runner decides where a server listens and which files it uses.
RESERVED_SETTINGS = ("listen_addresses", "port", "unix_socket_directories", "data_directory", "hba_file",
                     "primary_conninfo", "logging_collector")
PGBENCH_OPTION = re.compile(r"-C|(-R|-L|-D).*|--(rate|latency-limit|define|max-tries|random-seed)(=.*)?")


@dataclass(frozen=True)
class Load:
    """One pgbench process."""
    script: str = ""
    builtin: str = ""
    clients: int = 1
    fixed_clients: bool = False
    protocol: str = "prepared"
    database: str = "postgres"
    user: str = "postgres"
    args: list[str] = field(default_factory=list)
    on_standby: bool = False
    thread_each: bool = False
    percentile: float = 0
    transactions: int = 0
    settle: float = 0.5
    idle: bool = False
    rows: str = ""

    def for_cores(self, cores: int) -> "Load":
        if self.fixed_clients or self.idle or self.clients == 1:
            return self
        scaled = min(self.clients * cores // REFERENCE_CORES, MAX_SCALED_CLIENTS)
        return replace(self, clients=max(self.clients, scaled))


@dataclass(frozen=True)
class Workload:
    """README.md explains the fields, which are the keys of a workload file."""
    name: str
    measure: Load
    parent: str = ""
    about: str = ""
    suite: str = "main"
    beside: str = ""
    requires: list[str] = field(default_factory=list)
    scale: int = 0
    size: int = 0
    size_factor: float = 0
    setup: str = ""
    settings: Settings = field(default_factory=dict)
    tuned_settings: Settings = field(default_factory=dict)
    patched_settings: Settings = field(default_factory=dict)
    read_only: bool = False
    min_seconds: int = 1
    timed: bool = True
    counted_transactions: list[int] = field(default_factory=list)
    count_resets: bool = False
    background: list[Load] = field(default_factory=list)
    tcp: bool = False

    @property
    def loads(self) -> list[Load]:
        return [*self.background, self.measure]

    @property
    def has_standby(self) -> bool:
        return any(load.on_standby for load in self.loads)

    @property
    def family(self) -> str:
        """Workloads of one family share their rounds, so that they can be compared with each other."""
        return self.beside or self.parent or self.name

    @property
    def unit(self) -> str:
        if self.measure.percentile:
            return f"ms p{self.measure.percentile:g}"
        return "s" if self.measure.transactions else "tps"

    def for_cores(self, cores: int) -> "Workload":
        return replace(self, measure=self.measure.for_cores(cores),
                       background=[load.for_cores(cores) for load in self.background])

    def with_clients(self, clients: int) -> "Workload":
        return replace(self, measure=replace(self.measure, clients=clients))


def suggestion(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word, known, 1)
    return f'did you mean "{close[0]}"?' if close else "the choices are " + ", ".join(known)


def check_keys(table: object, keys: Keys, where: str) -> Table:
    if not isinstance(table, dict):
        raise BenchError(f"{where} must be a table")
    for key, value in table.items():
        if key not in keys:
            raise BenchError(f'{where}: unknown key "{key}"; {suggestion(key, list(keys))}')
        kind = keys[key]
        if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
            wanted = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "a table"}
            raise BenchError(f'{where}: "{key}" must be {wanted[kind] if isinstance(kind, type) else "a number"}')
        if type(value) in NUMBER and not 0 < value < float("inf"):
            raise BenchError(f'{where}: "{key}" must be above 0')
        if key in CHOICES and value not in CHOICES[key]:
            raise BenchError(f'{where}: "{value}" is no {key}; {suggestion(str(value), list(CHOICES[key]))}')
        if key in ("args", "requires") and not all(isinstance(item, str) for item in table[key]):
            raise BenchError(f'{where}: every item of "{key}" must be text')
    return table


def parse_load(table: object, keys: Keys, where: str) -> Load:
    load = Load(**check_keys(table, keys, where))
    if bool(load.script.strip()) == bool(load.builtin):
        raise BenchError(f'{where} needs either "script" or "builtin"')
    if load.percentile >= 100:
        raise BenchError(f'{where}: "percentile" must be below 100')
    if load.percentile and load.transactions:
        raise BenchError(f'{where} cannot have both "percentile" and "transactions"')
    if not re.fullmatch(r"\w+", load.database):
        raise BenchError(f'{where}: "database" must be a plain name')
    for option in load.args:
        if option.startswith("-") and not PGBENCH_OPTION.fullmatch(option):
            raise BenchError(f'{where}: "args" may hold -C, -D, -L, -R, --max-tries and --random-seed, not {option}')
    return load


def check_settings(settings: Table, where: str) -> None:
    for name, value in settings.items():
        if isinstance(value, (dict, list)) or not re.fullmatch(r"[a-z_][a-z0-9_.]*", name):
            raise BenchError(f'{where}: "{name}" must be a lower-case name with one value; quote a name with a dot')
        if name in RESERVED_SETTINGS:
            raise BenchError(f'{where}: "{name}" is set by the runner; remove it')
        if name == "max_connections" and type(value) is not int:
            raise BenchError(f'{where}: "max_connections" must be a whole number')


def parse(name: str, table: Table, where: str, parent: str = "") -> Workload:
    check_keys(table, WORKLOAD_KEYS, where)
    if "measure" not in table:
        raise BenchError(f"{where} has no [measure] table")
    loads: Table = {
        "measure": parse_load(table["measure"], MEASURE_KEYS, f"{where}: [measure]"),
        "background": [parse_load(load, BACKGROUND_KEYS, f"{where}: background {number}")
                       for number, load in enumerate(table.get("background", []), 1)]}
    workload = Workload(name=name, parent=parent, **(table | loads))
    for key in ("settings", "tuned_settings", "patched_settings"):
        check_settings(table.get(key, {}), f"{where}: {key}")
    counted = workload.counted_transactions
    if counted and not ([type(n) for n in counted] == [int, int] and 0 < counted[0] < counted[1]):
        raise BenchError(f'{where}: "counted_transactions" must be two rising numbers, such as [200, 2200]')
    if not workload.scale and any(load.builtin for load in workload.loads):
        raise BenchError(f'{where}: a builtin script needs "scale"')
    return workload


def overlay(base: Any, change: Any) -> Any:
    """A variant's value: tables are merged by key, and lists of as many tables by position."""
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {key: overlay(base.get(key), value) for key, value in change.items()}
    if isinstance(base, list) and isinstance(change, list) and len(base) == len(change):
        return [overlay(old, new) for old, new in zip(base, change)]
    return change


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeError) as error:
        raise BenchError(f"cannot read {path}: {getattr(error, 'strerror', 'it is not UTF-8 text')}") from None


def read_file(path: Path) -> list[Workload]:
    """A file's workload, then its variants."""
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BenchError(f"{path} is not valid TOML: {error}") from None
    variants = table.pop("variants", {})
    if not isinstance(variants, dict) or not all(isinstance(change, dict) for change in variants.values()):
        raise BenchError(f"{path}: write each variant as a table, [variants.NAME]")
    workloads = [parse(path.stem, table, str(path))]
    inherited = {key: value for key, value in table.items() if key not in ("counted_transactions", "beside")}
    for name, change in variants.items():
        merged = overlay(inherited, {"suite": "growth" if "size_factor" in change else "variants"} | change)
        workloads.append(parse(f"{path.stem}-{name}", merged, f"{path}: variant {name}", parent=path.stem))
    for workload in workloads:
        if not re.fullmatch(r"\w[\w-]*", workload.name):
            raise BenchError(f'{path}: the name "{workload.name}" may hold only letters, digits, "_" and "-"')
    return workloads


def catalog() -> dict[str, Workload]:
    return {workload.name: workload for path in sorted(FOLDER.glob("*.toml")) for workload in read_file(path)}


def select(words: list[str]) -> list[Workload]:
    """The workloads that words name: each is a workload, a suite, "all" or a file."""
    known = catalog()
    chosen: dict[str, Workload] = {}
    for word in words:
        if word in known:
            found = [known[word]]
        elif word in (*SUITES, "all"):
            found = [workload for workload in known.values() if word in (workload.suite, "all")]
        elif word.endswith(".toml") or "/" in word:
            found = read_file(Path(word))
            if found[0] != known.get(found[0].name, found[0]):
                raise BenchError(f'{word}: "{found[0].name}" is the name of a built-in workload; rename the file')
        else:
            raise BenchError(f'there is no workload "{word}"; {suggestion(word, [*SUITES, "all", *known])}')
        for workload in found:
            if workload.size_factor and workload.parent in known:  # growth is measured against the parent
                chosen.setdefault(workload.parent, known[workload.parent])
            chosen[workload.name] = workload
    return list(chosen.values())
