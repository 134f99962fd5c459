#!/usr/bin/env python3
"""Times this build beside an earlier one, in turn on one server, and compares their peak memory.

Needs pymysql.
"""

import statistics
import tempfile
from pathlib import Path

import harness
import workload

DAYS = 7
BUILDS = ["this", "earlier"]


def commands(days: list[str]) -> list[tuple[str, list[str]]]:
    """The commands in their order, each with the name under which it is reported."""
    nights = [("a new day", ["run", "--date", day]) for day in days[1:4]]
    return [
        ("the first day", ["run", "--date", days[0]]),
        *nights,
        ("a rerun", ["run", "--date", days[3]]),
        ("a rollback", ["rollback"]),
        ("an older day", ["run", "--date", days[1]]),
        ("a range", ["run", "--from", days[4], "--to", days[-1]]),
        ("a replay", ["replay", "--from", days[-2]]),
    ]


def summary(costs: dict[str, list[harness.Cost]]) -> dict[str, float]:
    pairs = zip(costs["this"], costs["earlier"], strict=True)
    ratios = [this.seconds / earlier.seconds for this, earlier in pairs]
    figures = {"time_ratio": statistics.median(ratios), "lowest": min(ratios), "highest": max(ratios)}
    for build in BUILDS:
        figures[f"{build}_seconds"] = statistics.median(cost.seconds for cost in costs[build])
        figures[f"{build}_peak_mib"] = max(cost.peak_mib for cost in costs[build])
    return {name: round(figure, 2) for name, figure in figures.items()}


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--earlier", type=Path, required=True, help="the binary to compare with")
    parser.add_argument("--rounds", type=int, default=12, help="each has new warehouses")
    arguments = parser.parse_args()
    binaries = {"this": arguments.flatload, "earlier": arguments.earlier}
    days = workload.days(DAYS)
    costs = {name: {build: list[harness.Cost]() for build in BUILDS} for name, _ in commands(days)}
    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server) as server,
    ):
        data = Path(scratch)
        workload.generate(data, workload.Size.at(arguments.scale), DAYS)
        for number in range(arguments.rounds):
            warehouses = {
                build: harness.Warehouse(binaries[build], server, build, data, "exchange") for build in BUILDS
            }
            # Each inherits the dirty pages of the one before it, so they take turns to go first.
            order = BUILDS if number % 2 else BUILDS[::-1]
            for name, command in commands(days):
                for build in order:
                    costs[name][build].append(warehouses[build].run(*command))
            for build in BUILDS:
                server.query(f"DROP DATABASE {build}")

        results = {name: summary(cost) for name, cost in costs.items()}
        for name, figures in results.items():
            print(f"{name:14}", figures)
        harness.write_results(arguments.out, harness.setting(server, arguments.scale) | results)


if __name__ == "__main__":
    main()
