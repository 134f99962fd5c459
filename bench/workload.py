"""The reference workload as CSV files, after R. Mense's talk on constant ETL run times.

At scale 1 the first day brings a million customers and 10,000 products. Each later day changes 100,000
customers and 10 products, and adds 1,000 and 10. Every day has a million sales. A dimension's file holds only
its changes.
"""

import json
import random
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from pathlib import Path

FIRST_DAY = date(2010, 1, 1)
SEED = 1


@dataclass(frozen=True)
class Size:
    """How many members the first day brings, and how many rows each day has."""

    customers: int
    products: int
    sales: int
    changed_customers: int
    new_customers: int
    changed_products: int
    """As many are new."""

    @classmethod
    def at(cls, scale: float) -> "Size":
        return cls(
            customers=round(1_000_000 * scale),
            products=max(20, round(10_000 * scale)),
            sales=round(1_000_000 * scale),
            changed_customers=round(100_000 * scale),
            new_customers=max(1, round(1_000 * scale)),
            changed_products=max(1, round(10 * scale)),
        )


def days(count: int) -> list[str]:
    return [str(FIRST_DAY + timedelta(number)) for number in range(count)]


def generate(data: Path, size: Size, count: int) -> None:
    """Writes the files of `count` days, unless `data` has them from an earlier call."""
    marker = data / "generated.json"
    if marker.exists():
        generated = json.loads(marker.read_text())
        if generated.get("size") == asdict(size) and generated["days"] >= count:
            return
        marker.unlink()
    _write_days(data, size, count)
    marker.write_text(json.dumps({"size": asdict(size), "days": count}))


def _write_days(data: Path, size: Size, count: int) -> None:
    dice = random.Random(SEED)
    customers, products = size.customers, size.products
    named_customers, named_products = list(range(1, customers + 1)), list(range(1, products + 1))
    for number, day in enumerate(days(count)):
        if number > 0:
            named_customers = sorted(dice.sample(range(1, customers + 1), size.changed_customers))
            named_customers += range(customers + 1, customers + size.new_customers + 1)
            named_products = dice.sample(range(1, products + 1), size.changed_products)
            named_products += range(products + 1, products + size.changed_products + 1)
            customers += size.new_customers
            products += size.changed_products
        customer_rows = (
            f"{key},Customer {key:07},City {number}-{dice.randrange(2000)},{dice.choice('ABCDE')}"
            for key in named_customers
        )
        _write(data / "customers" / f"{day}.csv", "customer_id,name,city,category", customer_rows)
        product_rows = (f"{key},Product {key} v{number},Group {dice.randrange(50)}" for key in named_products)
        _write(data / "products" / f"{day}.csv", "product_id,name,product_group", product_rows)
        first_sale = number * size.sales + 1
        sale_rows = (
            f"{day},{key},{dice.randint(1, customers)},{dice.randint(1, products)},"
            f"{dice.randint(1, 9)},{dice.randint(1, 999)}.{dice.randrange(100):02}"
            for key in range(first_sale, first_sale + size.sales)
        )
        header = "sale_date,sale_id,customer_id,product_id,quantity,amount"
        _write(data / "sales" / f"{day}.csv", header, sale_rows)


def _write(path: Path, header: str, rows: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.write(header + "\n")
        file.writelines(row + "\n" for row in rows)
