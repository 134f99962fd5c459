#!/usr/bin/env python3
"""Times the same days under each setting of the snapshot guard, in turn on one server with no reader.

Needs pymysql.
"""

import tempfile
from pathlib import Path

import harness

SETTINGS = ["off", "auto", "always"]
DAYS = 7


def main() -> None:
    arguments = harness.argument_parser(__doc__).parse_args()
    days = harness.import_baseline(arguments.baseline, "scenario").days(DAYS)
    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server) as server,
    ):
        data, loads = Path(scratch), {}
        harness.generate(arguments.baseline, data, arguments.scale, DAYS)
        for setting in SETTINGS:
            strategy = data / f"{setting}.toml"
            strategy.write_text(f'[readers]\nsnapshot_guard = "{setting}"\n')
            warehouse = harness.Warehouse(arguments.flatload, server, f"guard_{setting}", data, str(strategy))
            loads[setting] = warehouse.load
        seconds = harness.load_in_turn(loads, days)
        machine = harness.setting(server, arguments.scale)

    ratios = {setting: harness.daily_ratios(times, seconds["off"])["median"] for setting, times in seconds.items()}
    for setting, ratio in ratios.items():
        print(f"{setting:>6}: {ratio:.2f} times as long as without the guard")
    harness.write_results(arguments.out, machine | {"median_ratios": ratios, "seconds": seconds})


if __name__ == "__main__":
    main()
