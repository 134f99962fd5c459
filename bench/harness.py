"""What the benchmarks share: their flags, a private server, and timed runs of flatload."""

import argparse
import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pymysql

REPOSITORY = Path(__file__).resolve().parent.parent
SALES = (REPOSITORY / "schemas/sales.toml").read_text()
REDO_LOG_OPTION = {"mysql": "--innodb-redo-log-capacity", "mariadb": "--innodb-log-file-size"}


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--flatload", type=Path, default=REPOSITORY / "target/release/flatload")
    parser.add_argument("--server", choices=list(REDO_LOG_OPTION), default="mysql")
    parser.add_argument("--scale", type=float, default=0.2, help="1 is a million sales a day")
    parser.add_argument("--out", type=Path, help="write the results here as JSON")
    return parser


def arguments_for_days(description: str | None, days: int) -> argparse.Namespace:
    """Parses the flags of a benchmark that loads some days, by default as many as `days`."""
    parser = argument_parser(description)
    parser.add_argument(
        "--days", type=int, default=days, help="including the first, which fills the dimensions"
    )
    parser.add_argument("--data", type=Path, help="keep the generated files here, and reuse them")
    arguments = parser.parse_args()
    if arguments.days < 2:
        parser.error("--days must be at least 2: the first day is not an ordinary one")
    return arguments


@dataclass(frozen=True)
class Server:
    url: str
    socket: str
    """Root needs no password here, as the textbook load expects. The socket's folder is private."""

    def query(self, statement: str) -> list[tuple[Any, ...]]:
        with pymysql.connect(
            unix_socket=self.socket, user="root", autocommit=True, local_infile=True
        ) as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return list(cursor.fetchall())

    def create_database(self, name: str) -> str:
        """Returns its URL."""
        self.query(f"CREATE DATABASE {name}")
        return urlsplit(self.url)._replace(path=f"/{name}").geturl()


@contextmanager
def sandbox(
    flatload: Path, kind: str, options: list[str], group: int | None = None
) -> Iterator[subprocess.Popen[str]]:
    """A private server, with local_infile on and the binary log off."""
    if not flatload.is_file():
        sys.exit(f"{flatload} does not exist: run `cargo build --release`, or pass --flatload")
    command = [str(flatload.resolve()), "sandbox", "--server", kind, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=group) as process:
        try:
            yield process
        finally:
            process.terminate()


def read_url(process: subprocess.Popen[str]) -> str:
    """Waits until the sandbox's server accepts connections."""
    url = process.stdout.readline().strip() if process.stdout else ""
    return url or sys.exit("the server did not start")


@contextmanager
def benchmark_server(flatload: Path, kind: str, buffer_pool_mib: int = 2048) -> Iterator[Server]:
    """A sandbox with 2 GiB of redo log."""
    with tempfile.TemporaryDirectory() as folder:
        socket = f"{folder}/socket"
        pool = f"--innodb-buffer-pool-size={buffer_pool_mib}M"
        options = ["--", pool, f"{REDO_LOG_OPTION[kind]}=2G", f"--socket={socket}"]
        with sandbox(flatload, kind, options) as process:
            url = read_url(process)
            password = urlsplit(url).password or ""
            with pymysql.connect(unix_socket=socket, user="root", password=password) as connection:
                connection.cursor().execute("ALTER USER root@localhost IDENTIFIED BY ''")
            yield Server(url, socket)


@dataclass(frozen=True)
class Cost:
    """What one command took."""

    seconds: float
    peak_mib: float


class Warehouse:
    """A warehouse file, initialised in a new database and loaded from the files in `data`."""

    def __init__(
        self, flatload: Path, server: Server, database: str, data: Path, strategy: str, text: str = SALES
    ) -> None:
        config = data / f"{database}.toml"
        config.write_text(text)
        url = server.create_database(database)
        self.command = [
            str(flatload.resolve()),
            "--config",
            str(config),
            "--url",
            url,
            "--strategy",
            strategy,
        ]
        self.run("init")

    def load(self, day: str) -> None:
        self.run("run", "--date", day)

    def run(self, *arguments: str) -> Cost:
        start = time.perf_counter()
        with subprocess.Popen([*self.command, "--quiet", *arguments], stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"flatload {' '.join(arguments)} failed")
        return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def load_in_turn(
    loads: Mapping[str, Callable[[str], object]],
    days: list[str],
    prepare: Callable[[str], object] = lambda _: None,
) -> dict[str, list[float]]:
    """Each inherits the dirty pages of the one before it, so they take turns to go first."""
    names, seconds = list(loads), {name: list[float]() for name in loads}
    print("day       " + "".join(f"{name:>14}" for name in names))
    for number, day in enumerate(days):
        prepare(day)
        first = number % len(names)
        for name in names[first:] + names[:first]:
            start = time.perf_counter()
            loads[name](day)
            seconds[name].append(round(time.perf_counter() - start, 3))
        print(day + "".join(f"{seconds[name][-1]:14.2f}" for name in names), flush=True)
    return seconds


def daily_ratios(seconds: list[float], others: list[float]) -> dict[str, float]:
    """The first day fills the dimensions, and is not an ordinary one."""
    ratios = [own / other for own, other in zip(seconds[1:], others[1:], strict=True)]
    figures = {"median": statistics.median(ratios), "lowest": min(ratios), "highest": max(ratios)}
    return {name: round(ratio, 2) for name, ratio in figures.items()}


def setting(server: Server, scale: float) -> dict[str, Any]:
    """What a reader needs to know to compare the figures with their own."""
    return {
        "server": server.query("SELECT VERSION()")[0][0],
        "machine": platform.machine(),
        "cores": os.cpu_count(),
        "scale": scale,
    }


def write_results(path: Path | None, results: dict[str, Any]) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(results, indent=2) + "\n")
