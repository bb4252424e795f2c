"""Times a table with two parents at several sizes, to show that cost grows with rows and not with rows x parents.

python benchmarks/pointer.py [ROWS:PARENTS ...]
"""

import argparse
import multiprocessing
import resource
import sys
import time

import numpy as np
import pandas as pd

import tablekin

SIZES = ["100000:1000", "100000:100000", "1000000:100000"]
TASTES, LOYALTY, BASKET = 8, 0.8, 10
STEPS = 100  # the same at every size, as a step's cost does not depend on it


def shop(rows: int, products: int) -> tuple[dict[str, pd.DataFrame], dict]:
    """Customers mostly buy products of their own taste, and some products sell far more than others."""
    rng = np.random.default_rng(0)
    customers = rng.integers(rows // BASKET, size=rows)
    tastes = np.where(rng.random(rows) < LOYALTY, customers % TASTES, rng.integers(TASTES, size=rows))
    bought = (rng.random(rows) ** 1.5 * (products // TASTES)).astype(int) * TASTES + tastes

    def parents(name: str, size: int) -> pd.DataFrame:
        return pd.DataFrame({name: range(size), "taste": np.array(list("abcdefgh"))[np.arange(size) % TASTES]})

    tables = {
        "customer": parents("customer", rows // BASKET),
        "product": parents("product", products),
        "purchase": pd.DataFrame({"customer": customers, "product": bought, "items": rng.integers(1, 5, rows)}),
    }
    names = ("customer", "product")
    schema: dict = {name: {"primary_key": [name], "synthesize": True, "columns": {name: "id"}} for name in names}
    schema["purchase"] = {"foreign_keys": [{"columns": [name], "parent": name} for name in names]}
    return tables, {"tables": schema}


def own_taste(tables: dict[str, pd.DataFrame]) -> float:
    joined = tables["purchase"].merge(tables["customer"], on="customer").merge(tables["product"], on="product")
    return float((joined.taste_x == joined.taste_y).sum() / len(tables["purchase"]))


def measure(size: str) -> str:
    rows, products = map(int, size.split(":"))
    tables, schema = shop(rows, products)
    start = time.process_time()
    model = tablekin.fit(tables, schema=schema, params={"training.steps": STEPS})
    fitted = time.process_time()
    made = model.sample()
    sampled = time.process_time()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return (
        f"| {rows:,} | {products:,} | {fitted - start:.0f} | {sampled - fitted:.0f} | {peak:,.0f} "
        f"| {own_taste(made):.2f} ({own_taste(tables):.2f}) |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sizes", nargs="*", default=SIZES, metavar="ROWS:PARENTS")
    sizes = parser.parse_args().sizes
    print("| Rows | Parents | Fit, CPU s | Sample, CPU s | Peak MB | Own taste (real) |\n|---|---|---|---|---|---|")
    for size in sizes:
        with multiprocessing.get_context("spawn").Pool(1) as fresh:  # so that each peak is that size's own
            print(fresh.apply(measure, (size,)), flush=True)


if __name__ == "__main__":
    main()
