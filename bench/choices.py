#!/usr/bin/env python3
"""Times each choice of the default strategy against its alternatives, in turn on one server with no reader.

Needs pymysql.
"""

import itertools
import tempfile
from pathlib import Path

import harness
import workload

SETTINGS = {
    "1 job": "load.connections = 1",
    "4 jobs": "load.connections = 4",
    "join": 'load.lookup = "server"',
    "server groups": 'aggregates.compute = "server"',
    "guard copies": 'readers.snapshot_guard = "always"',
}
CHOICES = [*SETTINGS, "restage"]
RESTAGED_DAYS = 5


class Trials:
    """Makes a new warehouse for each setting that is tried, all on one server and with the same input."""

    def __init__(self, flatload: Path, server: harness.Server, data: Path, days: list[str]) -> None:
        self.flatload, self.server, self.data, self.days = flatload, server, data, days
        self.numbers = itertools.count()

    def warehouse(self, setting: str, partition: str = "day") -> harness.Warehouse:
        name = f"choice_{next(self.numbers)}"
        strategy = self.data / f"{name}_strategy.toml"
        strategy.write_text(setting)
        text = harness.SALES.replace("[fact.fact_sales]", f'[fact.fact_sales]\npartition = "{partition}"')
        return harness.Warehouse(self.flatload, self.server, name, self.data, str(strategy), text)

    def nights(self, names: list[str]) -> dict[str, dict[str, float]]:
        """Each setting's time for a day, against the default's."""
        loads = {"default": self.warehouse("").load}
        loads |= {name: self.warehouse(SETTINGS[name]).load for name in names}
        seconds = harness.load_in_turn(loads, self.days)
        return {name: harness.daily_ratios(seconds[name], seconds["default"]) for name in names}

    def restage(self) -> list[float]:
        """On the nth day of a month, its partition keeps n - 1 times as many rows as are loaded."""
        methods = ["exchange", "in-place"]
        loads = {method: self.warehouse(f'publish.method = "{method}"', "month").load for method in methods}
        seconds = harness.load_in_turn(loads, self.days[:RESTAGED_DAYS])
        return [round(own / dml, 2) for own, dml in zip(*seconds.values(), strict=True)]


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--days", type=int, default=9)
    parser.add_argument("--only", nargs="+", choices=CHOICES, default=CHOICES, help="the alternatives to try")
    arguments = parser.parse_args()
    days = workload.days(arguments.days)
    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server) as server,
    ):
        workload.generate(Path(scratch), workload.Size.at(arguments.scale), arguments.days)
        trials = Trials(arguments.flatload, server, Path(scratch), days)
        results: dict[str, object] = {"days": arguments.days}
        if settings := [name for name in SETTINGS if name in arguments.only]:
            results["times_the_default"] = trials.nights(settings)
        if "restage" in arguments.only:
            results["restage_to_dml_by_days_kept"] = trials.restage()
        print(results)
        harness.write_results(arguments.out, harness.setting(server, arguments.scale) | results)


if __name__ == "__main__":
    main()
