#!/usr/bin/env python3
"""Loads each day from landed tables: by hand-written SQL, in the server and by the loader.

Needs pymysql. Exits with 1 when the tables differ.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path

import baseline
import compare
import harness
import slow_link
import workload
from compare import HAND_WRITTEN

NETWORKS = {
    "far": slow_link.Network(round_trip_seconds=0.005, bytes_per_second=1e9 / 8),
    "narrow": slow_link.Network(round_trip_seconds=0.005, bytes_per_second=100e6 / 8),
}
"""Both have the same delay, so they tell its effect from that of the bandwidth."""


def warehouse_file() -> str:
    text = harness.SALES
    for folder, table in baseline.LANDINGS.items():
        query = f"select * from {HAND_WRITTEN}.{table}"
        text = text.replace(f'path = "{folder}/{{date}}.csv"', f'query = "{query}"')
    return text


class Way:
    """A warehouse whose rows take one way, with the most bytes that a day has moved."""

    def __init__(self, flatload: Path, server: harness.Server, name: str, data: Path, rows: str) -> None:
        strategy = data / f"rows-{rows}.toml"
        strategy.write_text(f'[load]\nrows = "{rows}"\n')
        self.warehouse = harness.Warehouse(flatload, server, name, data, str(strategy), warehouse_file())
        self.server, self.name, self.most_bytes = server, name, 0

    def traffic(self) -> int:
        return sum(int(value) for _, value in self.server.query(r"SHOW GLOBAL STATUS LIKE 'Bytes\_%'"))

    def load(self, day: str) -> None:
        before = self.traffic()
        self.warehouse.load(day)
        self.most_bytes = max(self.most_bytes, self.traffic() - before)

    def figures(self) -> dict[str, float]:
        [(peak,)] = self.server.query(f"SELECT MAX(peak_memory_bytes) FROM {self.name}.flatload_runs")
        return {"most_megabytes": round(self.most_bytes / 1e6, 2), "peak_mib": round(peak / 2**20)}


def main() -> int:
    arguments = harness.arguments_for_days(__doc__, days=5)

    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server) as near,
    ):
        data = (arguments.data or Path(scratch)).resolve()
        workload.generate(data, workload.Size.at(arguments.scale), arguments.days)
        by_hand = baseline.HandWritten(near.socket, HAND_WRITTEN, data)
        servers = {"near": near} | {
            link: dataclasses.replace(near, url=slow_link.before(near.url, network))
            for link, network in NETWORKS.items()
        }
        ways = [
            Way(arguments.flatload, server, f"{rows}_{link}", data, rows)
            for link, server in servers.items()
            for rows in ["server", "loader"]
        ]
        loads = {HAND_WRITTEN: by_hand.load_landed} | {way.name: way.load for way in ways}
        seconds = harness.load_in_turn(loads, workload.days(arguments.days), prepare=by_hand.land)
        pairs = [("server_near", HAND_WRITTEN)] + [(f"server_{link}", f"loader_{link}") for link in servers]
        ratios = {
            f"{own} / {other}": harness.daily_ratios(seconds[own], seconds[other]) for own, other in pairs
        }
        figures = {way.name: way.figures() for way in ways}
        for name, values in (ratios | figures).items():
            print(name, values)
        equal = compare.tables_are_equal(near, [way.name for way in ways])
        results = {"times_as_long": ratios, "ways": figures, "equal": equal, "seconds": seconds}
        harness.write_results(arguments.out, harness.setting(near, arguments.scale) | results)
    return 0 if equal else 1


if __name__ == "__main__":
    sys.exit(main())
