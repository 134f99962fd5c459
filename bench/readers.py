#!/usr/bin/env python3
"""Times a report's star join after one year of loads and after ten, against an unpartitioned dimension.

Needs pymysql. Exits with 1 when the answers differ.
"""

import dataclasses
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import harness
import workload

YEARS = [1, 10]
ROUNDS = 9
CLOSED_A_DAY = 0.003
"""At this share of the members, a year closes about as many versions as there are members."""
REPORT = (
    "SELECT c.category, p.product_group, SUM(f.amount) FROM dwh.fact_sales f"
    " JOIN {customers} c ON c.customer_sk = f.customer_sk"
    " JOIN dwh.dim_product p ON p.product_sk = f.product_sk"
    " WHERE f.sale_date = '{day}' GROUP BY 1, 2 ORDER BY 1, 2"
)
PLAIN, LOADED, WIDEST = "dwh.plain", "dwh.dim_customer", "dwh.widest"


def write_input(data: Path, scale: float, days: list[str], report_days: list[str]) -> None:
    """Only the days of a report have all their sales, so that ten years load in minutes."""
    full = workload.Size.at(scale)
    thin = dataclasses.replace(
        full, sales=10, changed_customers=round(full.customers * CLOSED_A_DAY), new_customers=1
    )
    workload.generate(data, thin, len(days))
    workload.generate(data / "full", full, 1)
    sales = (data / "full/sales" / f"{days[0]}.csv").read_text()
    for day in report_days:
        (data / "sales" / f"{day}.csv").write_text(sales.replace(days[0], day))


def make_copies(server: harness.Server, days: list[str]) -> None:
    """The plain copy has the best key for the join. The widest has the most partitions that upkeep leaves."""
    bounds = [f"'{days[len(days) * 3 // 4]}'", f"'{days[-30]}'", "'9999-12-30'", "MAXVALUE"]
    ranges = ", ".join(f"PARTITION p{number} VALUES LESS THAN ({end})" for number, end in enumerate(bounds))
    designs = {
        PLAIN: "(PRIMARY KEY (customer_sk))",
        WIDEST: f"(PRIMARY KEY (customer_sk, valid_to)) PARTITION BY RANGE COLUMNS (valid_to) ({ranges})",
    }
    for copy, design in designs.items():
        server.query(f"DROP TABLE IF EXISTS {copy}")
        server.query(f"CREATE TABLE {copy} {design} AS SELECT * FROM {LOADED} ORDER BY customer_sk")
        server.query(f"ANALYZE TABLE {copy}")


def time_report(server: harness.Server, day: str) -> dict[str, object]:
    seconds = {table: list[float]() for table in [PLAIN, LOADED, WIDEST]}
    answers = set()
    for _ in range(ROUNDS + 1):
        for table, times in seconds.items():
            start = time.perf_counter()
            answers.add(tuple(server.query(REPORT.format(customers=table, day=day))))
            times.append(time.perf_counter() - start)
    if len(answers) > 1:
        sys.exit("the answers differ")
    [(partitions,)] = server.query(
        "SELECT COUNT(*) FROM information_schema.partitions"
        " WHERE table_schema = 'dwh' AND table_name = 'dim_customer'"
    )
    return {
        "versions": server.query(f"SELECT COUNT(*) FROM {LOADED}")[0][0],
        "partitions": partitions,
        "plain_seconds": round(statistics.median(seconds[PLAIN][1:]), 3),
        "times_as_long": harness.daily_ratios(seconds[LOADED], seconds[PLAIN]),
        "with_four_partitions": harness.daily_ratios(seconds[WIDEST], seconds[PLAIN]),
    }


def main() -> None:
    arguments = harness.argument_parser(__doc__).parse_args()
    days = workload.days(round(max(YEARS) * 365.2))
    months = [list(month) for _, month in itertools.groupby(days, key=lambda day: day[:7])]
    report_days = {months[years * 12 - 1][-1]: years for years in YEARS}
    text = harness.SALES.replace("[fact.fact_sales]", '[fact.fact_sales]\npartition = "month"')
    results = {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server) as server,
    ):
        write_input(Path(scratch), arguments.scale, days, list(report_days))
        warehouse = harness.Warehouse(arguments.flatload, server, "dwh", Path(scratch), "exchange", text)
        for month in months:
            warehouse.run("run", "--from", month[0], "--to", month[-1])
            if years := report_days.get(month[-1]):
                make_copies(server, days[: days.index(month[-1])])
                results[f"after_{years}_years"] = time_report(server, month[-1])
                print(years, results[f"after_{years}_years"], flush=True)
            warehouse.run("maintain")
        harness.write_results(arguments.out, harness.setting(server, arguments.scale) | results)


if __name__ == "__main__":
    main()
