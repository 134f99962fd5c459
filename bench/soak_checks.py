"""What must hold while a command runs, and once it has succeeded."""

import threading
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import date
from decimal import Decimal
from random import Random
from typing import Any, Self

import pymysql

from soak_model import History, expected_tables
from soak_server import Row, Server, query

STAGE_PREFIX = "flatload_stage_"
BOTH_DIMENSIONS = "LEFT JOIN customer USING (customer_sk) LEFT JOIN product USING (product_sk)"
FACT_COLUMNS = "day, number, customer_id, valid_from, product_id, amount"
CONTENTS = {
    "customer": "SELECT customer_id, city, valid_from, valid_to FROM customer",
    "product": "SELECT product_id, name FROM product",
    "sale": f"SELECT {FACT_COLUMNS} FROM sale {BOTH_DIMENSIONS}",
    "refund": f"SELECT {FACT_COLUMNS} FROM refund {BOTH_DIMENSIONS}",
    "sale_total": "SELECT day, product_id, sales, amount"
    " FROM sale_total LEFT JOIN product USING (product_sk)",
}
FACT_SUMS = "day, COUNT(*), SUM(amount), SUM(customer.customer_sk IS NULL OR product.product_sk IS NULL)"
BY_INDEX = f"FORCE INDEX (ix1) {BOTH_DIMENSIONS} WHERE customer_sk > 0"
SUMS = {
    "sale": ("sale", f"SELECT {FACT_SUMS} FROM sale {BOTH_DIMENSIONS} GROUP BY day"),
    "sale by index": ("sale", f"SELECT {FACT_SUMS} FROM sale {BY_INDEX} GROUP BY day"),
    "refund": ("refund", f"SELECT {FACT_SUMS} FROM refund {BOTH_DIMENSIONS} GROUP BY day"),
    "sale_total": (
        "sale_total",
        "SELECT day, SUM(sales), SUM(amount), SUM(product.product_sk IS NULL)"
        " FROM sale_total LEFT JOIN product USING (product_sk) GROUP BY day",
    ),
}
"""The readers' queries, each with its table. What an old snapshot sees depends on the access path."""

Total = tuple[int, Decimal]
Totals = dict[str, dict[date, Total]]
EMPTY: Total = (0, Decimal(0))


class Violation(Exception):
    """A promise was broken."""


def check_tables(server: Server, database: str, history: History) -> None:
    for table, rows in expected_tables(history).items():
        expected, found = Counter(rows), Counter(server.query(CONTENTS[table], database))
        if found != expected:
            raise Violation(
                f"{table} differs from the model"
                f"\n  missing: {sample(expected - found)}\n  not expected: {sample(found - expected)}"
            )


def sample(rows: Counter[Row]) -> str:
    shown = ["(" + ", ".join(map(str, row)) + ")" for row, _ in rows.most_common(4)]
    return f"{rows.total()} rows {' '.join(shown)}"


def check_stages(server: Server, database: str, undoable_runs: Collection[int]) -> None:
    swaps = server.query("SELECT run_id, stage_name FROM flatload_swaps WHERE holds_former_rows", database)
    kept = {stage for run, stage in swaps if run in undoable_runs}
    stages = {name for (name,) in server.query("SHOW TABLES", database) if name.startswith(STAGE_PREFIX)}
    if stages - kept:
        raise Violation(f"stages that no rollback needs are left over: {', '.join(sorted(stages - kept))}")


def totals_of(history: History) -> Totals:
    totals: Totals = {"sale": {}, "refund": {}}
    for day, given in history.items():
        for table, facts in given.facts.items():
            totals[table][day] = (len(facts), sum((fact.amount for fact in facts), Decimal(0)))
    return totals | {"sale_total": totals["sale"]}


class Readers:
    """Two clients that keep summing: one in autocommit, and one in REPEATABLE READ snapshots."""

    def __init__(self, server: Server, database: str, seed: int) -> None:
        self._server, self._database = server, database
        self._allowed: list[list[Totals]] = [[totals_of({})]]
        """Only ever appended to. A read may show whatever was allowed between its start and its end."""
        self._failure: Exception | None = None
        self._stop = threading.Event()
        self.takes_snapshots = True
        self._queries = {"autocommit": list(SUMS), "snapshot": list(SUMS)}
        if server.kind == "mariadb":
            # After a plain ADD PARTITION, MariaDB can give an older snapshot no rows at all through
            # a secondary index. No loader can prevent that.
            self._queries["snapshot"].remove("sale by index")
        self.sums = Counter({f"{mode}: {name}": 0 for mode, names in self._queries.items() for name in names})
        self.errors: Counter[str] = Counter()
        self._threads = [
            threading.Thread(target=self._keep_reading, args=[mode, Random(f"{seed} {mode}")], daemon=True)
            for mode in self._queries
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stop.set()
        if not failure:
            for thread in self._threads:
                thread.join()
            self.check()

    def allow(self, histories: Iterable[History]) -> None:
        """From now on, each day of each table must be as in one of these."""
        self._allowed.append([totals_of(history) for history in histories])

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def _keep_reading(self, mode: str, random: Random) -> None:
        read = self._read_snapshot if mode == "snapshot" else self._read_one
        while not self._stop.wait(0.05):
            try:
                with self._server.connect(self._database) as connection:
                    while not self._stop.is_set():
                        read(connection, random)
            except pymysql.Error as error:
                self.errors[f"{mode}: {error.args[0]}"] += 1
            except Exception as failure:
                self._failure = failure
                return

    def _read_one(self, connection: Any, random: Random) -> None:
        self._sum(
            connection, "autocommit", random.choice(self._queries["autocommit"]), len(self._allowed) - 1
        )
        self._stop.wait(random.uniform(0, 0.03))

    def _read_snapshot(self, connection: Any, random: Random) -> None:
        if not self.takes_snapshots:
            self._stop.wait(0.02)
            return
        since, names = len(self._allowed) - 1, self._queries["snapshot"]
        query(connection, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        query(connection, "START TRANSACTION WITH CONSISTENT SNAPSHOT")
        # Until it touches a table the snapshot holds no lock, so an exchange can pass under it.
        self._stop.wait(random.uniform(0, 0.4))
        for name in random.sample(names, len(names)):
            self._sum(connection, "snapshot", name, since)
        # Now it does, and an exchange has to wait.
        self._stop.wait(random.choice([0, 0, 0, 0.15]))
        query(connection, "COMMIT")
        # A load that finds no snapshot now may meet the next one half-way through publishing.
        self._stop.wait(random.uniform(0, 0.2))

    def _sum(self, connection: Any, mode: str, name: str, since: int) -> None:
        table, statement = SUMS[name]
        rows = query(connection, statement)
        allowed = [totals[table] for period in self._allowed[since:] for totals in period]
        for day, _, _, orphans in rows:
            if orphans:
                raise Violation(f"the {mode} reader saw {orphans} orphan rows in {name} on {day}")
        seen = {day: (int(count), amount) for day, count, amount, _ in rows}
        for day in sorted(set(seen).union(*allowed)):
            total, choices = seen.get(day, EMPTY), {totals.get(day, EMPTY) for totals in allowed}
            if total not in choices:
                raise Violation(
                    f"the {mode} reader saw {describe(total)} in {name} on {day}, "
                    f"instead of {' or '.join(map(describe, sorted(choices)))}"
                )
        self.sums[f"{mode}: {name}"] += 1


def describe(total: Total) -> str:
    return f"{total[0]} rows summing to {total[1]}"
