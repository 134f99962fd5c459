#!/usr/bin/env python3
"""Times two strategies, a managed account and the hand-written load in turn, and compares their tables.

Needs pymysql. Exits with 1 when the tables differ.
"""

import dataclasses
import secrets
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import baseline
import harness
import workload

HAND_WRITTEN = "hand_written"
STRATEGIES = ["exchange", "textbook"]
MANAGED = "managed"
"""Each of the four loads a database of its name."""
GRANTS = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, TRIGGER"

# Each table's columns and FROM clause, with natural keys in place of surrogate keys.
CONTENTS = {
    "dim_customer": ("customer_id, name, city, category, valid_from, valid_to", "{db}.dim_customer"),
    "dim_product": ("product_id, name, product_group", "{db}.dim_product"),
    "fact_sales": (
        "sale_date, sale_id, c.customer_id, c.valid_from, p.product_id, quantity, amount",
        # Through an indexed copy: the dimension's own index would be probed once per partition.
        "{db}.fact_sales f"
        " LEFT JOIN (SELECT DISTINCT customer_sk, customer_id, valid_from FROM {db}.dim_customer) c"
        " ON c.customer_sk = f.customer_sk"
        " LEFT JOIN {db}.dim_product p ON p.product_sk = f.product_sk",
    ),
    "agg_sales_product": (
        "sale_date, p.product_id, revenue, units, sales",
        "{db}.agg_sales_product a LEFT JOIN {db}.dim_product p ON p.product_sk = a.product_sk",
    ),
}


def fingerprint(server: harness.Server, database: str, table: str) -> tuple[int, int]:
    """The row count and the sum of 60-bit row hashes, which does not depend on row order."""
    columns, source = CONTENTS[table]
    fields = ", ".join(f"QUOTE({column})" for column in columns.split(", "))
    row_hash = f"CAST(CONV(LEFT(SHA2(CONCAT_WS(',', {fields}), 256), 15), 16, 10) AS UNSIGNED)"
    [(rows, total)] = server.query(f"SELECT COUNT(*), SUM({row_hash}) FROM {source.format(db=database)}")
    return rows, int(total or 0)


def tables_are_equal(server: harness.Server, databases: list[str]) -> bool:
    different = []
    for table in CONTENTS:
        expected = fingerprint(server, HAND_WRITTEN, table)
        different += [f"{name}.{table}" for name in databases if fingerprint(server, name, table) != expected]
    print(f"These tables differ: {', '.join(different)}" if different else "All tables are equal")
    return not different


class Managed:
    """The default strategy as on a managed server, with grants on one database and no `local_infile`."""

    def __init__(self, flatload: Path, server: harness.Server, data: Path) -> None:
        password = secrets.token_hex(16)
        server.query(f"CREATE USER etl@'127.0.0.1' IDENTIFIED BY '{password}'")
        server.query(f"GRANT {GRANTS} ON {MANAGED}.* TO etl@'127.0.0.1'")
        url = urlsplit(server.url)
        url = url._replace(netloc=f"etl:{password}@{url.hostname}:{url.port}")
        self.server = dataclasses.replace(server, url=url.geturl())
        self.warehouse = harness.Warehouse(flatload, self.server, MANAGED, data, "exchange")

    def load(self, day: str) -> None:
        self.server.query("SET GLOBAL local_infile = OFF")
        self.warehouse.load(day)
        self.server.query("SET GLOBAL local_infile = ON")


def main() -> int:
    arguments = harness.arguments_for_days(__doc__, days=7)

    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server) as server,
    ):
        data = (arguments.data or Path(scratch)).resolve()
        workload.generate(data, workload.Size.at(arguments.scale), arguments.days)
        loads = {HAND_WRITTEN: baseline.HandWritten(server.socket, HAND_WRITTEN, data).load}
        for name in STRATEGIES:
            loads[name] = harness.Warehouse(arguments.flatload, server, name, data, strategy=name).load
        loads[MANAGED] = Managed(arguments.flatload, server, data).load
        contenders = [*STRATEGIES, MANAGED]
        seconds = harness.load_in_turn(loads, workload.days(arguments.days))
        speeds = {name: harness.daily_ratios(seconds[HAND_WRITTEN], seconds[name]) for name in contenders}
        for name, speed in speeds.items():
            print("{}: {median} times as fast, from {lowest} to {highest}".format(name, **speed))
        equal = tables_are_equal(server, contenders)
        results = {"times_as_fast": speeds, "equal": equal, "seconds": seconds}
        harness.write_results(arguments.out, harness.setting(server, arguments.scale) | results)
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
