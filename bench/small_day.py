#!/usr/bin/env python3
"""Times a day of 1,000 sales and 100 changes beside the hand-written load, and counts the rows that it reads.

At scale 1 there are a million members. Needs pymysql. Exits with 1 when the tables differ.
"""

import dataclasses
import statistics
import sys
import tempfile
import time
from pathlib import Path

import baseline
import compare
import harness
import workload
from compare import HAND_WRITTEN

SMALL = {"sales": 1000, "changed_customers": 100, "new_customers": 1, "changed_products": 1}
INPUT_ROWS = sum(SMALL.values()) + SMALL["changed_products"]
LOADER, BY_DML = "loader", "by_dml"
PAUSE_SECONDS = 0.2
"""Real days are far apart. A server renews its list of transactions only after 0.1 s without a reader."""


def counters(server: harness.Server) -> tuple[int, int]:
    """The rows that the whole server has read, its dictionary's too, and the statements sent to it."""
    status = dict(server.query("SHOW GLOBAL STATUS"))
    rows = sum(int(value) for name, value in status.items() if name.startswith("Handler_read_"))
    return rows, int(status["Questions"])


def counted(server: harness.Server, warehouse: harness.Warehouse, day: str) -> list[int]:
    """The counters of one load, less what asking for them takes."""
    time.sleep(PAUSE_SECONDS)
    first, second = counters(server), counters(server)
    warehouse.load(day)
    readings = zip(first, second, counters(server), strict=True)
    return [after - before - (before - idle) for idle, before, after in readings]


def main() -> int:
    arguments = harness.arguments_for_days(__doc__, days=21)
    size = dataclasses.replace(workload.Size.at(arguments.scale), **SMALL)
    days = workload.days(arguments.days + 3)
    timed_days, counted_days = days[: arguments.days], days[arguments.days :]
    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server) as server,
    ):
        data = (arguments.data or Path(scratch)).resolve()
        workload.generate(data, size, len(days))
        warehouse = harness.Warehouse(arguments.flatload, server, LOADER, data, "exchange")
        strategy = data / "dml_strategy.toml"
        strategy.write_text('publish.method = "in-place"')
        by_dml = harness.Warehouse(arguments.flatload, server, BY_DML, data, str(strategy))
        by_hand = baseline.HandWritten(server.socket, HAND_WRITTEN, data)
        loads = {HAND_WRITTEN: by_hand.load, LOADER: warehouse.load, BY_DML: by_dml.load}
        seconds = harness.load_in_turn(loads, timed_days, prepare=lambda _: time.sleep(PAUSE_SECONDS))
        equal = compare.tables_are_equal(server, [LOADER, BY_DML])
        rows, statements = zip(*(counted(server, warehouse, day) for day in counted_days), strict=True)
        results = {
            "times_as_long": {
                name: harness.daily_ratios(seconds[name], seconds[HAND_WRITTEN]) for name in [LOADER, BY_DML]
            },
            "median_seconds": {name: statistics.median(own[1:]) for name, own in seconds.items()},
            "rows_read_for_each_of_the_input": round(statistics.median(rows) / INPUT_ROWS, 1),
            "statements": statistics.median(statements),
            "equal": equal,
        }
        print(results)
        harness.write_results(
            arguments.out, harness.setting(server, arguments.scale) | results | {"seconds": seconds}
        )
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
