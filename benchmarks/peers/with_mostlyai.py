"""MOSTLY AI's SDK in local mode: `with_mostlyai.py SOURCE OUTPUT SEED TRAINING_SECONDS`.

Its settings are the defaults, but for three that spare it time or errors: no reports, a fixed order of columns,
and common labels in place of `_RARE_`.
"""

import sys
import tempfile
from pathlib import Path

from mostlyai.sdk import MostlyAI
from plain_keys import KEY, Database, Plain

ENCODINGS = {
    "categorical": "TABULAR_CATEGORICAL",
    "boolean": "TABULAR_CATEGORICAL",
    "numerical": "TABULAR_NUMERIC_AUTO",
    "datetime": "TABULAR_DATETIME",
}
LEAST_SHARE = 0.04
"""The time is dealt out by rows, and a small table counts as this share of all rows."""


def configuration(name: str, table: Plain, minutes: float) -> dict:
    encodings = {column: ENCODINGS[kind] for column, kind in table.kinds.items()}
    return {
        "name": name,
        "data": table.rows,
        "primary_key": KEY,
        "foreign_keys": [
            {"column": column, "referenced_table": parent, "is_context": index == 0}
            for index, (column, parent) in enumerate(table.parents.items())
        ],
        "columns": [{"name": column, "model_encoding_type": encodings.get(column, "AUTO")} for column in table.rows],
        "tabular_model_configuration": {
            "max_training_time": minutes,
            "enable_model_report": False,
            "enable_flexible_generation": False,
            "rare_category_replacement_method": "SAMPLE",
        },
    }


def main(source: Path, output: Path, seed: int, seconds: float) -> None:
    database = Database(source)
    rows = sum(len(table.rows) for table in database.tables.values())
    shares = {name: max(len(table.rows) / rows, LEAST_SHARE) for name, table in database.tables.items()}
    minutes = seconds / 60 / sum(shares.values())
    tables = [configuration(name, table, minutes * shares[name]) for name, table in database.tables.items()]
    with tempfile.TemporaryDirectory() as home:
        # With no port, its server is on a Unix socket. With one, it would listen on every interface.
        mostly = MostlyAI(local=True, local_dir=home, quiet=True)
        generator = mostly.train(config={"tables": tables, "random_state": seed}, progress_bar=False)
        drawn = mostly.generate(generator, config={"random_state": seed}, progress_bar=False)
        database.write(drawn.data(return_type="dict"), output)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
