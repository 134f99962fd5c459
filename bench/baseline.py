"""The load that flatload has to beat: the workload in hand-written SQL, as a good DBA would load it.

It lands the files, closes versions by date partition, joins the keys into a stage, indexes that and
exchanges it. It runs on one connection, over the server's socket, checks nothing and keeps no journal.
"""

from datetime import date, timedelta
from pathlib import Path

import pymysql

OPEN = "'9999-12-31'"
GAP = f"PARTITION gap VALUES LESS THAN ({OPEN})"
LANDINGS = {"customers": "in_customer", "products": "in_product", "sales": "in_sales"}
"""The table that takes each folder's files."""
SALES_COLUMNS = (
    "sale_date DATE NOT NULL, sale_id BIGINT NOT NULL, customer_sk BIGINT NOT NULL,"
    " product_sk BIGINT NOT NULL, quantity INT NOT NULL, amount DECIMAL(12,2) NOT NULL,"
    " PRIMARY KEY (sale_date, sale_id)"
)
SALES_INDEXES = ["KEY by_customer (customer_sk)", "KEY by_product (product_sk)"]
BY_DAY = "PARTITION BY RANGE COLUMNS (sale_date) (PARTITION p0 VALUES LESS THAN ('2010-01-01'))"
TABLES = [
    "CREATE TABLE in_customer (customer_id BIGINT PRIMARY KEY, name VARCHAR(60), city VARCHAR(40),"
    " category VARCHAR(1))",
    "CREATE TABLE in_product (product_id BIGINT PRIMARY KEY, name VARCHAR(60), product_group VARCHAR(40))",
    "CREATE TABLE in_sales (sale_date DATE, sale_id BIGINT PRIMARY KEY, customer_id BIGINT,"
    " product_id BIGINT, quantity INT, amount DECIMAL(12,2))",
    "CREATE TABLE dim_customer (customer_sk BIGINT NOT NULL AUTO_INCREMENT, customer_id BIGINT NOT NULL,"
    " name VARCHAR(60), city VARCHAR(40), category VARCHAR(1), valid_from DATE NOT NULL,"
    " valid_to DATE NOT NULL, PRIMARY KEY (customer_id, valid_to), KEY (customer_sk))"
    f" PARTITION BY RANGE COLUMNS (valid_to) ({GAP}, PARTITION cur VALUES LESS THAN (MAXVALUE))",
    "CREATE TABLE dim_product (product_sk BIGINT AUTO_INCREMENT PRIMARY KEY,"
    " product_id BIGINT NOT NULL UNIQUE, name VARCHAR(60), product_group VARCHAR(40))",
    f"CREATE TABLE fact_sales ({SALES_COLUMNS}, {', '.join(SALES_INDEXES)}) {BY_DAY}",
    "CREATE TABLE agg_sales_product (sale_date DATE NOT NULL, product_sk BIGINT NOT NULL,"
    f" revenue DECIMAL(20,2), units BIGINT, sales BIGINT, PRIMARY KEY (sale_date, product_sk)) {BY_DAY}",
]


class HandWritten:
    """A new database, which is loaded from the files in `data`. Root must need no password."""

    def __init__(self, socket: str, database: str, data: Path) -> None:
        connection = pymysql.connect(unix_socket=socket, user="root", local_infile=True, autocommit=True)
        self.cursor, self.data = connection.cursor(), data
        self.unvalidated = "" if "MariaDB" in connection.get_server_info() else " WITHOUT VALIDATION"
        self.send([f"CREATE DATABASE {database}", f"USE {database}", *TABLES])

    def send(self, statements: list[str]) -> None:
        for statement in statements:
            self.cursor.execute(statement)

    def load(self, day: str) -> None:
        self.send(self.statements(day))

    def land(self, day: str) -> None:
        self.send(self.landings(day))

    def load_landed(self, day: str) -> None:
        """The rest of `load`, after `land`."""
        landings = self.landings(day)
        self.send([statement for statement in self.statements(day) if statement not in landings])

    def landings(self, day: str) -> list[str]:
        return [statement for folder in LANDINGS for statement in self.landing(folder, day)]

    def landing(self, folder: str, day: str) -> list[str]:
        table, path = LANDINGS[folder], self.data / folder / f"{day}.csv"
        return [
            f"TRUNCATE {table}",
            f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE {table} FIELDS TERMINATED BY ',' IGNORE 1 LINES",
            f"ANALYZE TABLE {table}",
        ]

    def statements(self, day: str) -> list[str]:
        name = "p" + day.replace("-", "")
        partition = f"PARTITION {name} VALUES LESS THAN ('{date.fromisoformat(day) + timedelta(1)}')"
        customers = [
            f"ALTER TABLE dim_customer REORGANIZE PARTITION gap INTO ({partition}, {GAP})",
            *self.landing("customers", day),
            "UPDATE in_customer i STRAIGHT_JOIN dim_customer d ON d.customer_id = i.customer_id"
            f" AND d.valid_to = {OPEN} SET d.valid_to = '{day}'",
            "INSERT INTO dim_customer (customer_id, name, city, category, valid_from, valid_to)"
            f" SELECT *, '{day}', {OPEN} FROM in_customer",
        ]
        products = [
            *self.landing("products", day),
            "INSERT INTO dim_product (product_id, name, product_group) SELECT * FROM in_product i"
            " ON DUPLICATE KEY UPDATE name = i.name, product_group = i.product_group",
        ]
        sales = [
            *self.landing("sales", day),
            f"CREATE TABLE stage ({SALES_COLUMNS})",
            "INSERT INTO stage"
            " SELECT i.sale_date, i.sale_id, c.customer_sk, p.product_sk, i.quantity, i.amount"
            " FROM in_sales i"
            f" STRAIGHT_JOIN dim_customer c ON c.customer_id = i.customer_id AND c.valid_to = {OPEN}"
            " STRAIGHT_JOIN dim_product p ON p.product_id = i.product_id",
            "ALTER TABLE stage " + ", ".join(f"ADD {index}" for index in SALES_INDEXES),
            "ANALYZE TABLE stage",
            f"ALTER TABLE fact_sales ADD PARTITION ({partition})",
            f"ALTER TABLE fact_sales EXCHANGE PARTITION {name} WITH TABLE stage{self.unvalidated}",
            "DROP TABLE stage",
        ]
        totals = [
            f"ALTER TABLE agg_sales_product ADD PARTITION ({partition})",
            "INSERT INTO agg_sales_product SELECT sale_date, product_sk, SUM(amount), SUM(quantity), COUNT(*)"
            f" FROM fact_sales PARTITION ({name}) FORCE INDEX (PRIMARY) GROUP BY 1, 2",
        ]
        return customers + products + sales + totals
