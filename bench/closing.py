#!/usr/bin/env python3
"""Times the closing of versions after a history that is several times as large as the buffer pool.

Needs pymysql.
"""

import dataclasses
import tempfile
from pathlib import Path

import harness
import workload

BUFFER_POOL_MIB = 128
VERSIONS_OF_EACH_MEMBER = 30
SIZE_IN_MIB = (
    "SELECT ROUND(SUM(data_length + index_length) / 1048576) FROM information_schema.partitions"
    " WHERE table_schema = '{}' AND table_name = 'dim_customer'"
)


def add_history(server: harness.Server, database: str, members: int) -> None:
    """Gives each member a version for each of some months before the first day. Their keys are negative."""
    for age in range(VERSIONS_OF_EACH_MEMBER, 0, -1):
        server.query(
            f"INSERT INTO {database}.dim_customer"
            " (customer_sk, customer_id, name, city, category, valid_from, valid_to)"
            f" SELECT customer_id - {(age + 1) * members}, customer_id, name, city, category,"
            f" valid_from - INTERVAL {age + 1} MONTH, valid_from - INTERVAL {age} MONTH"
            f" FROM {database}.dim_customer WHERE valid_to = '9999-12-31' ORDER BY customer_id"
        )
    server.query(f"ANALYZE TABLE {database}.dim_customer")


def main() -> None:
    arguments = harness.arguments_for_days(__doc__, days=9)
    size = dataclasses.replace(workload.Size.at(arguments.scale), sales=10)
    first, *days = workload.days(arguments.days + 1)
    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server, BUFFER_POOL_MIB) as server,
    ):
        data = (arguments.data or Path(scratch)).resolve()
        workload.generate(data, size, arguments.days + 1)
        names = ["no_history", "maintained", "unmaintained"]
        warehouses = {
            name: harness.Warehouse(arguments.flatload, server, name, data, "exchange") for name in names
        }
        for warehouse in warehouses.values():
            warehouse.load(first)
        for name in names[1:]:
            add_history(server, name, size.customers)
        upkeep = warehouses["maintained"].run("maintain")
        seconds = harness.load_in_turn({name: own.load for name, own in warehouses.items()}, days)
        results = {
            "buffer_pool_mib": BUFFER_POOL_MIB,
            "dimension_mib": int(server.query(SIZE_IN_MIB.format("unmaintained"))[0][0]),
            "maintain_seconds": round(upkeep.seconds, 1),
            "times_as_long": {
                name: harness.daily_ratios(seconds[name], seconds["no_history"]) for name in names[1:]
            },
        }
        print(results)
        harness.write_results(
            arguments.out, harness.setting(server, arguments.scale) | results | {"seconds": seconds}
        )


if __name__ == "__main__":
    main()
