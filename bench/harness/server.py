"""Installations, data directories loaded once, and throw-away servers on them."""
import contextlib
import hashlib
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from . import BenchError
from .process import Command, execute, failure, give_to_server, say, server_may_run, spawn, wait_until
from .workload import Load, Settings, Workload

BASE_SETTINGS: Settings = {"listen_addresses": "", "fsync": "off", "autovacuum": "off", "jit": "off",
                           "shared_buffers": "1GB", "max_wal_size": "8GB", "checkpoint_timeout": "1h"}
LOADING_SETTINGS: Settings = {"wal_recycle": "off", "synchronous_standby_names": ""}
SPARE_CONNECTIONS = 10


@dataclass(frozen=True)
class Install:
    prefix: Path
    version: str
    digest: str

    def program(self, name: str) -> Path:
        return self.prefix / "bin" / name

    def has_extension(self, name: str) -> bool:
        shared = subprocess.run([self.program("pg_config"), "--sharedir"], capture_output=True, text=True).stdout
        return Path(shared.strip(), "extension", f"{name}.control").exists()


def open_install(prefix: Path, scratch: Path) -> Install:
    """Check an installation, and copy it if the servers' user may not enter it."""
    prefix = prefix.resolve()
    for name in ("postgres", "initdb", "pgbench", "psql", "pg_config"):
        if not os.access(prefix / "bin" / name, os.X_OK):
            raise BenchError(f"{prefix} has no bin/{name}; give the prefix of a whole PostgreSQL installation")
    if "--enable-cassert" in execute([prefix / "bin/pg_config", "--configure"], scratch / "log"):
        say(f"warning: {prefix} is built with assertions, so its figures mean little")
    if not server_may_run(prefix / "bin/postgres"):
        copy = Path(tempfile.mkdtemp(dir=scratch))
        execute(["cp", "-a", f"{prefix}/.", copy], scratch / "log")
        execute(["chmod", "-R", "a+rX", copy], scratch / "log")
        prefix = copy
    version = execute([prefix / "bin/postgres", "--version"], scratch / "log").split()[2]
    return Install(prefix, version, hashlib.sha256((prefix / "bin/postgres").read_bytes()).hexdigest()[:12])


@dataclass(frozen=True)
class Peer:
    """One column of the report: an installation with settings of its own."""
    name: str
    install: Install
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Server:
    """A running server.  Its clients all come from one installation, whichever peer it is."""
    home: Path
    clients: Install
    cores: int
    postmaster: "subprocess.Popen[bytes]"
    env: dict[str, str]

    def psql(self, sql: str, *options: str) -> str:
        (self.home / "psql.sql").write_text(sql, encoding="utf-8")
        return execute([self.clients.program("psql"), "-qXAt", "-v", "ON_ERROR_STOP=1", *options, "-f", "psql.sql"],
                       self.home / "psql.out", env=self.env).strip()

    def pgbench(self, load: Load, name: str, *options: str) -> Command:
        (self.home / f"{name}.sql").write_text(load.script, encoding="utf-8")
        threads = load.clients if load.thread_each else min(load.clients, self.cores)
        return [self.clients.program("pgbench"), "-n", "-M", load.protocol, "-U", load.user, "-c", str(load.clients),
                "-j", str(threads), "-D", "warm=0", *options, *load.args,
                *(["-b", load.builtin] if load.builtin else ["-f", f"{name}.sql"]), load.database]

    def stop_cleanly(self) -> None:
        self.postmaster.send_signal(signal.SIGINT)
        if self.postmaster.wait() != 0:
            raise failure("the server did not stop cleanly", self.home / "server.log")


def settings_for(workload: Workload, peer: Peer) -> Settings:
    settings = BASE_SETTINGS | workload.settings | peer.settings
    needed = sum(load.clients for load in workload.loads) + SPARE_CONNECTIONS
    settings["max_connections"] = max(int(settings.get("max_connections", 100)), needed)
    return settings


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Lab:
    """Makes servers.  The baseline installation loads each data set once, and every peer runs on a copy."""

    def __init__(self, scratch: Path, baseline: Install, cores: int, cache: Path | None) -> None:
        self.scratch, self.baseline, self.cores = scratch, baseline, cores
        self.cache = cache.resolve() if cache else scratch / "templates"
        self.cache.mkdir(parents=True, exist_ok=True)
        self.reusable: dict[Path, Path] = {}

    @contextlib.contextmanager
    def new_home(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            give_to_server(Path(name))
            yield Path(name)

    def copy(self, source: Path, target: Path) -> Path:
        execute(["cp", "-a", "--reflink=auto", source, target], self.scratch / "log")
        return target

    def cached(self, *key: object) -> Path:
        text = repr((self.baseline.version, os.geteuid(), os.environ.get("SERVER_USER"), key))
        return self.cache / hashlib.sha256(text.encode()).hexdigest()[:16]

    def publish(self, data: Path, template: Path) -> None:
        with tempfile.TemporaryDirectory(dir=self.cache) as partial:
            self.copy(data, Path(partial) / "data").rename(template)

    def empty_cluster(self) -> Path:
        template = self.cached("initdb")
        if not template.exists():
            with self.new_home() as home:
                execute([self.baseline.program("initdb"), "-D", "data", "-U", "postgres", "--auth-local=trust",
                         "--auth-host=reject", "--no-sync", "--locale=C"], home / "log", as_server=True)
                self.publish(home / "data", template)
        return template

    def template(self, workload: Workload) -> Path:
        """The workload's data, loaded if it is not in the cache."""
        settings = settings_for(workload, Peer("loader", self.baseline))
        variables = [f"-v{name}={value}" for name, value in
                     (("size", workload.size), ("clients", workload.measure.clients)) if f":{name}" in workload.setup]
        # A preloaded library may save state, and a standby checks the settings in pg_control.
        template = self.cached(workload.scale, workload.setup, variables,
                               settings if workload.has_standby else settings.get("shared_preload_libraries"))
        if not template.exists():
            say(f"Loading {workload.name}")
            with self.new_home() as home:
                data = self.copy(self.empty_cluster(), home / "data")
                command = [self.baseline.program("postgres")]
                with self.start(command, data, home, settings | LOADING_SETTINGS) as server:
                    if workload.scale:
                        execute([self.baseline.program("pgbench"), "-i", "-q", "-s", str(workload.scale)],
                                home / "log", env=server.env)
                    server.psql(workload.setup, *variables)
                    server.stop_cleanly()
                self.publish(data, template)
        return template

    @contextlib.contextmanager
    def start(self, command: Command, data: Path, home: Path, settings: Settings) -> Iterator[Server]:
        settings = {"port": 5432} | settings | {"unix_socket_directories": str(home)}
        options = [f"--{name}={value}" for name, value in settings.items()]
        env = {"PGHOST": str(home), "PGPORT": str(settings["port"]), "PGUSER": "postgres", "PGDATABASE": "postgres"}
        with spawn([*command, "-D", data, *options], home / "server.log", as_server=True,
                   stop=signal.SIGQUIT) as postmaster:
            def is_ready() -> bool:
                if postmaster.poll() is not None:
                    raise failure("the server did not start", home / "server.log")
                with contextlib.suppress(FileNotFoundError):
                    return (data / "postmaster.pid").read_text().split()[-1:] == ["ready"]
                return False
            wait_until(is_ready, "the server to start")
            yield Server(home, self.baseline, self.cores, postmaster, env)

    def data_for(self, workload: Workload, home: Path) -> Path:
        """A fresh copy of the data, so that no peer inherits another's bloat; one for all if nothing writes."""
        template = self.template(workload)
        if not workload.read_only:
            return self.copy(template, home / "data")
        if template not in self.reusable:
            self.reusable[template] = self.copy(template, self.scratch / template.name)
        return self.reusable[template]

    def drop_copies(self) -> None:
        while self.reusable:
            shutil.rmtree(self.reusable.popitem()[1])

    @contextlib.contextmanager
    def serve(self, workload: Workload, peer: Peer, command: Command = ()) -> Iterator[tuple[Server, Server]]:
        """A freshly started primary, and its standby; the primary twice if the workload needs none."""
        command = command or [peer.install.program("postgres")]
        settings = settings_for(workload, peer)
        with contextlib.ExitStack() as stack:
            home = stack.enter_context(self.new_home())
            if workload.tcp:
                password = secrets.token_hex(16)
                (home / "hba").write_text("local all all trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
                settings |= {"listen_addresses": "127.0.0.1", "port": free_port(), "hba_file": str(home / "hba")}
            primary = standby = stack.enter_context(self.start(command, self.data_for(workload, home), home, settings))
            if workload.tcp:  # other users can reach loopback
                primary.psql(f"SET scram_iterations = 1; ALTER ROLE postgres PASSWORD '{password}'")
                primary.env.update(PGHOST="127.0.0.1", PGPASSWORD=password, PGSSLMODE="disable")
            if workload.has_standby:
                standby = stack.enter_context(self.follow(primary, workload, command, settings))
            yield primary, standby
            if workload.read_only:
                primary.stop_cleanly()

    @contextlib.contextmanager
    def follow(self, primary: Server, workload: Workload, command: Command, settings: Settings) -> Iterator[Server]:
        with self.new_home() as home:
            data = self.copy(self.template(workload), home / "data")
            (data / "standby.signal").touch()
            source = f"host={primary.home} port={primary.env['PGPORT']} user=postgres"
            with self.start(command, data, home, settings | {"primary_conninfo": source}) as standby:
                wait_until(lambda: primary.psql("SELECT state FROM pg_stat_replication") == "streaming",
                           "the standby to stream", 0.05)
                yield standby
