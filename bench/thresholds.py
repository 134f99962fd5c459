#!/usr/bin/env python3
"""Times both sides of the rules for small input, at the size where a rule switches, and below and above it.

Needs pymysql.
"""

import dataclasses
import random
import tempfile
from pathlib import Path

import harness
import workload

MEMBERS_FOR_A_ROW = [28, 7, 2]
ROWS_FOR_A_CHANGE = [20, 5, 2]
OF_CHANGES = harness.SALES.replace('"sales/{date}.csv"', '"sales/{date}.csv", mode = "changes"')


def time_settings(
    flatload: Path,
    server: harness.Server,
    data: Path,
    days: list[str],
    key: str,
    values: list[str],
    text: str,
) -> dict[str, float]:
    """The time with the strategy's `key` set to the first of two values, against the second."""
    loads = {}
    for value in values:
        database = f"{data.name}_{value}".replace("-", "_")
        strategy = data / f"{database}_strategy.toml"
        strategy.write_text(f'{key} = "{value}"')
        loads[value] = harness.Warehouse(flatload, server, database, data, str(strategy), text).load
    return harness.daily_ratios(*harness.load_in_turn(loads, days).values())


def write_changes(data: Path, days: list[str], count: int) -> None:
    """Each later day's file gives some of the first day's sales another amount."""
    dice = random.Random(workload.SEED)
    header, *sales = (data / "sales" / f"{days[0]}.csv").read_text().splitlines()
    for number, day in enumerate(days[1:]):
        changes = [f"{sale.rpartition(',')[0]},{1000 + number}" for sale in dice.sample(sales, count)]
        (data / "sales" / f"{day}.csv").write_text("\n".join([header, *changes]) + "\n")


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--days", type=int, default=6)
    arguments = parser.parse_args()
    days = workload.days(arguments.days)
    size = dataclasses.replace(workload.Size.at(arguments.scale), changed_customers=1, new_customers=1)
    members, changes = {}, {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server) as server,
    ):
        for times in MEMBERS_FOR_A_ROW:
            data = Path(scratch) / f"members_{times}"
            workload.generate(data, dataclasses.replace(size, sales=size.customers // times), len(days))
            members[times] = time_settings(
                arguments.flatload, server, data, days, "load.members", ["named", "all"], harness.SALES
            )
        for times in ROWS_FOR_A_CHANGE:
            data = Path(scratch) / f"changes_{times}"
            workload.generate(data, dataclasses.replace(size, customers=size.products), len(days))
            write_changes(data, days, size.sales // times)
            changes[times] = time_settings(
                arguments.flatload, server, data, days, "publish.changes", ["by-key", "restage"], OF_CHANGES
            )
        results = {
            "named_to_all_by_members_for_a_row": members,
            "by_key_to_restage_by_rows_for_a_change": changes,
        }
        print(results)
        harness.write_results(arguments.out, harness.setting(server, arguments.scale) | results)


if __name__ == "__main__":
    main()
