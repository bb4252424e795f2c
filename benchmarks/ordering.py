"""Times the associations and the importance order of a wide random table.

python benchmarks/ordering.py [--columns 2000] [--rows 10000] [--device cpu]
"""

import argparse
import time

import numpy as np
import pyarrow as pa

from tablekin.planning.column_order import OrderingSettings, importance_order, measure_associations
from tablekin.schema import Kind, TableSchema


def wide_table(columns: int, rows: int, categorical_share: float) -> tuple[pa.Table, TableSchema]:
    """Noisy views of twenty hidden factors, 5% missing. Categories have 2 to 100 levels."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(20, rows))
    data = {}
    kinds: dict[str, Kind] = {}
    for index in range(columns):
        name, values = f"c{index}", factors[index % len(factors)] + rng.normal(size=rows)
        kinds[name] = "categorical" if rng.random() < categorical_share else "numerical"
        if kinds[name] == "categorical":
            values = np.digitize(values, np.linspace(-3, 3, rng.integers(2, 101) + 1)[1:-1]).astype(str)
        data[name] = pa.array(values, mask=rng.random(rows) < 0.05)
    return pa.table(data), TableSchema(columns=kinds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--columns", type=int, default=2_000)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    arguments = parser.parse_args()
    settings = OrderingSettings(device=arguments.device)
    print("| Categorical columns | Wall s | CPU s |\n|---|---|---|")
    for share in (0, 0.5, 1):
        table, schema = wide_table(arguments.columns, arguments.rows, share)
        wall, cpu = time.perf_counter(), time.process_time()
        importance_order(measure_associations(table, schema, settings, seed=0), settings)
        print(f"| {share:.0%} | {time.perf_counter() - wall:.1f} | {time.process_time() - cpu:.1f} |", flush=True)


if __name__ == "__main__":
    main()
