#!/usr/bin/env python3
"""Loads the same sales from CSV, Parquet and a query in turn, then measures each streamed format's memory.

Needs pymysql and pyarrow.
"""

import shutil
import tempfile
from pathlib import Path

import harness
import sources_writers as writers
import workload

DAYS = 7
CSV_SOURCE = 'path = "sales/{date}.csv"'
MEMORY_ROWS = (200_000, 2_000_000)
ONLY_FACT = """
[fact.sales]
source = {{ {source} }}
date = "sale_date"
key = ["sale_id"]
columns = {{ sale_date = "date", sale_id = "bigint", quantity = "int", amount = "decimal(12,2)" }}
"""


def query_source(server: harness.Server, database: str, files: list[Path]) -> str:
    """Its table is on the warehouse's own server, which so does the work of both."""
    url = server.create_database(database)
    server.query(f"CREATE TABLE {database}.sales ({writers.TABLE}, PRIMARY KEY (sale_date, sale_id))")
    for path in files:
        server.query(
            f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE {database}.sales "
            "FIELDS TERMINATED BY ',' IGNORE 1 LINES"
        )
    return f'url = "{url}", query = "select * from sales where sale_date >= :from and sale_date < :to"'


def times(
    flatload: Path, earlier: Path | None, server: harness.Server, data: Path, days: list[str]
) -> dict[str, list[float]]:
    files = [data / "sales" / f"{day}.csv" for day in days]
    for path in files:
        writers.parquet(path, path.with_suffix(".parquet"))
    setups = {
        "csv": (flatload, CSV_SOURCE),
        "parquet": (flatload, 'path = "sales/{date}.parquet"'),
        "query": (flatload, query_source(server, "erp", files)),
    } | ({"earlier": (earlier, CSV_SOURCE)} if earlier else {})
    loads = {
        name: harness.Warehouse(
            binary, server, f"from_{name}", data, "exchange", harness.SALES.replace(CSV_SOURCE, source)
        ).load
        for name, (binary, source) in setups.items()
    }
    seconds = harness.load_in_turn(loads, days)
    totals = "SELECT COUNT(*), SUM(quantity), SUM(amount), SUM(sale_id) FROM from_{}.fact_sales"
    if len({server.query(totals.format(name))[0] for name in setups}) != 1:
        raise SystemExit("the sources gave different rows")
    return seconds


def peaks(flatload: Path, server: harness.Server, folder: Path, rows: int) -> dict[str, int]:
    """In MiB."""
    folder.mkdir()
    clean, found = folder / "sales.csv", {}
    writers.unsorted_csv(clean, rows)
    sources = {"csv": 'path = "sales.csv"', "query": query_source(server, f"erp_{rows}", [clean])}
    for name, (file, write, settings) in writers.FORMATS.items():
        write(clean, folder / file)
        sources[name] = f'path = "{file}"{settings}'
    for name, source in sources.items():
        database = f"peak_{name}_{rows}"
        text = ONLY_FACT.format(source=source)
        harness.Warehouse(flatload, server, database, folder, "exchange", text).load(writers.DAY)
        [(peak,)] = server.query(f"SELECT MAX(peak_memory_bytes) FROM {database}.flatload_runs")
        if server.query(f"SELECT COUNT(*) FROM {database}.sales") != [(rows,)]:
            raise SystemExit(f"{name} lost rows")
        found[name] = peak >> 20
        server.query(f"DROP DATABASE {database}")
    shutil.rmtree(folder)
    return found


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--earlier", type=Path, help="another build of flatload, which loads the CSV too")
    arguments = parser.parse_args()
    days = workload.days(DAYS)
    with (
        tempfile.TemporaryDirectory() as scratch,
        harness.benchmark_server(arguments.flatload, arguments.server) as server,
    ):
        data = Path(scratch)
        workload.generate(data, workload.Size.at(arguments.scale), DAYS)
        seconds = times(arguments.flatload, arguments.earlier, server, data, days)
        figures = {
            "times_the_csv": {
                name: harness.daily_ratios(own, seconds["csv"]) for name, own in seconds.items()
            },
            "peak_mib_by_rows": {
                rows: peaks(arguments.flatload, server, data / str(rows), rows) for rows in MEMORY_ROWS
            },
        }
        print(figures)
        harness.write_results(
            arguments.out, harness.setting(server, arguments.scale) | figures | {"seconds": seconds}
        )


if __name__ == "__main__":
    main()
