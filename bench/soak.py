#!/usr/bin/env python3
"""Kills the loader or the server and cuts connections at random, while readers keep summing.

Each command is repeated until it succeeds. The tables must then equal a model, and `verify` must pass.
The seed decides the input and the choice of faults. Where a fault lands also depends on timing.
"""

import argparse
import os
import platform
import secrets
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Any, TextIO

from harness import REDO_LOG_OPTION, REPOSITORY, write_results
from soak_checks import Readers, Violation, check_stages, check_tables
from soak_faults import Attempt, Kind, Saboteur
from soak_model import ROLLBACK_DEPTH, WAREHOUSE_FILE, History, generate_day, write_day
from soak_proxy import Passage, Proxy
from soak_server import LOOPBACK, Server, durable_server, process_group

COMMANDS_PER_DATABASE = 20
FAULTS_PER_COMMAND = [1, 2, 2, 3, 4]
COMMAND_WEIGHTS = {"new day": 2, "range": 2, "rerun": 4, "rollback": 3}
RUN_AGAIN = (1, 4)
"""The exit codes that ask for the same command again."""
SIGNALS = {Kind.KILL_LOADER: signal.SIGKILL, Kind.INTERRUPT: signal.SIGINT}


@dataclass
class Rig:
    """What outlives a database."""

    flatload: Path
    server: Server
    proxy: Proxy
    saboteur: Saboteur
    trace: "Trace"
    password: str
    wanted_faults: int
    commands: Counter[str] = field(default_factory=Counter)
    swaps: Counter[str] = field(default_factory=Counter)
    sums: Counter[str] = field(default_factory=Counter)
    reader_errors: Counter[str] = field(default_factory=Counter)
    changed_inputs: int = 0

    @property
    def faults_left(self) -> int:
        return self.wanted_faults - self.saboteur.by_kind.total()


class Trace:
    """Every command, statement and fault of the current database."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._start = file, time.monotonic()

    def add(self, text: str) -> None:
        self._file.write(f"{time.monotonic() - self._start:8.3f} {text}\n")

    def clear(self) -> None:
        self._file.truncate(0)


class Trial:
    """Commands on one fresh database."""

    def __init__(self, rig: Rig, database: str, readers: Readers, random: Random) -> None:
        self.rig, self.database, self.readers, self.random = rig, database, readers, random
        self.folder = rig.server.folder / "input"
        self.history: History = {}
        self.undoable: list[tuple[int, History]] = []
        """The runs that `rollback` can undo, the newest last, each with the history before it."""
        self.first_day = date(2024, random.randint(1, 12), random.randint(22, 28))

    def initialise(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        (self.folder / "flatload.toml").write_text(WAREHOUSE_FILE)
        (self.folder / "copy.toml").write_text('[readers]\nsnapshot_guard = "always"\n')
        self.undisturbed("init")

    def next_command(self) -> None:
        latest = max(self.history, default=None)
        is_possible = {"rerun": bool(latest), "rollback": bool(self.undoable)}
        weights = {name: weight for name, weight in COMMAND_WEIGHTS.items() if is_possible.get(name, True)}
        (name,) = self.random.choices(list(weights), list(weights.values()))
        new_day = latest + timedelta(self.random.choice([1, 1, 1, 2])) if latest else self.first_day
        # The loader waits for open snapshots to end, so they come in every other command only.
        self.readers.takes_snapshots = self.rig.commands.total() % 2 == 0
        if name == "rollback":
            self.roll_back()
        elif name == "range":
            first = self.random.choice([new_day, latest or new_day])
            self.load([first + timedelta(offset) for offset in range(self.random.randint(2, 3))])
        else:
            self.load([latest if latest and name == "rerun" else new_day])
        self.rig.commands[name] += 1

    def load(self, days: list[date]) -> None:
        targets = [self.with_new_input(self.history, days)]
        self.readers.allow([self.history, *targets])
        span = ["--date", str(days[0])] if len(days) == 1 else ["--from", str(days[0]), "--to", str(days[-1])]
        input_of_run: dict[int, History] = {}
        last_run = self.last_run()
        attempts = []
        for attempt in self.repeat(["run", *span], len(days)):
            attempts.append(attempt)
            for run in range(last_run + 1, self.last_run() + 1):
                input_of_run.setdefault(run, targets[-1])
            if attempt.code and self.random.random() < 0.3:
                # Only the last day: an earlier one may be older than the latest by now, and would be refused.
                targets.append(self.with_new_input(targets[-1], days[-1:]))
                self.readers.allow([self.history, *targets])
                self.rig.changed_inputs += 1
                self.rig.trace.add(f"the input of {days[-1]} changes")
        self.note_runs(input_of_run)
        self.settle(targets[-1], attempts)

    def with_new_input(self, history: History, days: list[date]) -> History:
        history = dict(history)
        for day in days:
            history[day] = generate_day(self.random, history, day)
            write_day(self.folder, day, history[day])
        return history

    def last_run(self) -> int:
        return int(
            self.rig.server.query("SELECT COALESCE(MAX(run_id), 0) FROM flatload_runs", self.database)[0][0]
        )

    def note_runs(self, input_of_run: dict[int, History]) -> None:
        """Faults spread a command over several runs. Only the journal knows which days each one committed."""
        batches = self.rig.server.query(
            "SELECT run_id, first_day, last_day FROM flatload_batches", self.database
        )
        history = self.history
        for run, target in sorted(input_of_run.items()):
            spans = [(first, last) for owner, first, last in batches if owner == run]
            if spans:
                self.undoable = [*self.undoable, (run, history)][-ROLLBACK_DEPTH:]
                days = [day for day in target if any(first <= day <= last for first, last in spans)]
                history = history | {day: target[day] for day in days}

    def roll_back(self) -> None:
        run, before = self.undoable.pop()
        self.readers.allow([self.history, before])
        days = sum(given is not before.get(day) for day, given in self.history.items())
        self.settle(before, list(self.repeat(["rollback", "--run", str(run)], max(days, 1))))

    def repeat(self, arguments: list[str], days: int) -> Iterator[Attempt]:
        """Yields each attempt, up to the one that succeeds."""
        faults = min(self.random.choice(FAULTS_PER_COMMAND), self.rig.faults_left)
        is_repeat = False
        while True:
            attempt = self.attempt(arguments, faults=faults, days=days, is_repeat=is_repeat)
            yield attempt
            if attempt.code == 0:
                return
            faults, is_repeat = faults - len(attempt.faults), True

    def undisturbed(self, *arguments: str) -> None:
        self.attempt(list(arguments), faults=0, days=0, is_repeat=False)

    def attempt(self, arguments: list[str], *, faults: int, days: int, is_repeat: bool) -> Attempt:
        rig, shown = self.rig, " ".join(["flatload", *arguments])
        rig.trace.add(shown)
        command = [str(rig.flatload), "--config", str(self.folder / "flatload.toml"), *arguments]
        # These snapshots are too short to make the guard copy rows in, and faults must hit that way too.
        if rig.commands.total() % 3 == 1:
            command += ["--strategy", str(self.folder / "copy.toml")]
        url = f"mysql://soak:{rig.password}@{LOOPBACK}:{rig.proxy.port}/{self.database}"
        attempt = rig.saboteur.attempt(
            command, url, self.readers.check, faults=faults, days=days, is_repeat=is_repeat
        )
        kinds = [fault.kind for fault in attempt.faults]
        excused = [*RUN_AGAIN, *(-SIGNALS[kind] for kind in kinds if kind in SIGNALS)] if kinds else []
        if attempt.code and attempt.code not in excused:
            cause, last_words = ", ".join(kinds) or "no fault", "\n".join(attempt.errors.splitlines()[-10:])
            raise Violation(f"`{shown}` exited with {attempt.code} after {cause}:\n{last_words}")
        return attempt

    def settle(self, history: History, attempts: list[Attempt]) -> None:
        server, runs = self.rig.server, [run for run, _ in self.undoable]
        self.history = history
        self.readers.allow([history])
        self.rig.proxy.drain()
        # Before `verify`, which would finish and clear away whatever the command had left.
        check_tables(server, self.database, history)
        # A late request can create a stage after the command's last sweep, and the next command drops it.
        if not any(fault.passage == Passage.LATE for attempt in attempts for fault in attempt.faults):
            check_stages(server, self.database, runs)
        self.undisturbed("verify", "--all")
        check_stages(server, self.database, runs)
        self.readers.check()


def soak(rig: Rig, seed: int) -> None:
    number = 0
    while rig.faults_left:
        number += 1
        database = f"soak_{number}"
        rig.trace.clear()
        rig.server.query(f"CREATE DATABASE {database}")
        readers = Readers(rig.server, database, seed)
        trial = Trial(rig, database, readers, Random(f"{seed} {database}"))
        trial.initialise()
        try:
            with readers:
                for _ in range(COMMANDS_PER_DATABASE):
                    if rig.faults_left:
                        trial.next_command()
        finally:
            rig.sums.update(readers.sums)
            rig.reader_errors.update(readers.errors)
        swaps = rig.server.query("SELECT table_name, method FROM flatload_swaps", database)
        rig.swaps.update(f"{table}: {method}" for table, method in swaps if method != "dimension")
        rig.server.query(f"DROP DATABASE {database}")
        print(f"{rig.wanted_faults - rig.faults_left} of {rig.wanted_faults} faults", file=sys.stderr)
    if unanswered := [name for name, count in rig.sums.items() if not count]:
        raise Violation(f"these sums never succeeded: {unanswered}. Errors: {dict(rig.reader_errors)}")


@contextmanager
def set_up(arguments: argparse.Namespace, folder: Path) -> Iterator[Rig]:
    with (
        (folder / "trace.log").open("a", buffering=1) as trace_file,
        process_group() as group,
        durable_server(arguments.flatload, arguments.server, folder, group) as server,
        Proxy(lambda: server.port) as proxy,
    ):
        password, trace = secrets.token_hex(16), Trace(trace_file)
        server.query(f"CREATE USER soak@'{LOOPBACK}' IDENTIFIED BY '{password}'")
        server.query(f"GRANT ALL ON *.* TO soak@'{LOOPBACK}'")
        saboteur = Saboteur(server, proxy, Random(f"{arguments.seed} faults"), trace.add)
        yield Rig(arguments.flatload.resolve(), server, proxy, saboteur, trace, password, arguments.faults)


def tally(rig: Rig) -> dict[str, Any]:
    return {
        "faults": rig.saboteur.by_kind.total(),
        "faults_during_recovery": rig.saboteur.in_recovery,
        "faults_by_kind": dict(rig.saboteur.by_kind.most_common()),
        "faults_by_statement": dict(rig.saboteur.by_statement.most_common()),
        "commands": dict(rig.commands.most_common()),
        "inputs_changed_before_a_repeat": rig.changed_inputs,
        "swaps": dict(sorted(rig.swaps.items())),
        "sums": dict(rig.sums),
        "reader_errors": dict(rig.reader_errors.most_common()),
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flatload", type=Path, default=REPOSITORY / "target/release/flatload")
    parser.add_argument("--server", choices=list(REDO_LOG_OPTION), default="mysql")
    parser.add_argument(
        "--faults", type=int, default=1000, metavar="N", help="stop after this many (default 1000)"
    )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="random by default")
    parser.add_argument("--out", type=Path, help="write the results here as JSON")
    arguments = parser.parse_args()
    if arguments.faults < 1:
        parser.error("--faults must be at least 1")
    return arguments


def main() -> None:
    arguments, start = parse_arguments(), time.monotonic()
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    print(f"Soaking {arguments.server} with seed {arguments.seed}", file=sys.stderr)
    folder, violation = Path(tempfile.mkdtemp(prefix="flatload-soak-")), None
    try:
        with set_up(arguments, folder) as rig:
            version = rig.server.query("SELECT VERSION()")[0][0]
            try:
                soak(rig, arguments.seed)
            except Violation as error:
                violation = str(error)
                rig.server.save_data()
    finally:
        if not violation:
            shutil.rmtree(folder, ignore_errors=True)
    seconds, counts = round(time.monotonic() - start), tally(rig)
    setting = {
        "server": version,
        "machine": platform.machine(),
        "cores": os.cpu_count(),
        "seed": arguments.seed,
    }
    write_results(arguments.out, setting | {"seconds": seconds, "violation": violation} | counts)
    if violation:
        sys.exit(
            f"Violation on {version} with --seed {arguments.seed}, after {counts['faults']} faults:\n"
            f"{violation}\n"
            f"The statements and faults (trace.log), the input and the server's data are kept in {folder}"
        )
    print(f"No violation on {version}: {counts['faults']} faults, {rig.sums.total()} sums, {seconds} s")


if __name__ == "__main__":
    main()
