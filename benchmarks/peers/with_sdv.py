"""SDV's default synthesizers, a Gaussian copula for one table and HMA for several.

`with_sdv.py SOURCE OUTPUT SEED TRAINING_SECONDS`. They cannot stop early, so a fit that runs out of time fails.
"""

import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from plain_keys import KEY, Database, Plain
from sdv.errors import SynthesizerInputError
from sdv.metadata import Metadata
from sdv.multi_table import HMASynthesizer
from sdv.single_table import GaussianCopulaSynthesizer


def metadata(tables: dict[str, Plain]) -> Metadata:
    described = {
        name: {"primary_key": KEY, "columns": {each: {"sdtype": table.kinds.get(each, "id")} for each in table.rows}}
        for name, table in tables.items()
    }
    links = [
        {"parent_table_name": parent, "parent_primary_key": KEY, "child_table_name": name, "child_foreign_key": column}
        for name, table in tables.items()
        for column, parent in table.parents.items()
    ]
    return Metadata.load_from_dict({"tables": described, "relationships": links})


def numpy_backed(table: Plain) -> pd.DataFrame:
    """Rows with no owner are left out, as SDV asks."""
    rows = table.rows.dropna(subset=list(table.parents)[:1])
    numbers = [column for column, kind in table.kinds.items() if kind == "numerical"]
    labels = [column for column in rows if table.kinds.get(column) not in ("numerical", "datetime")]
    rows = rows.astype(dict.fromkeys(numbers, float) | dict.fromkeys(labels, object))
    return rows.assign(**{column: rows[column].where(rows[column].notna(), np.nan) for column in labels})


def main(source: Path, output: Path, seed: int, seconds: float) -> None:
    np.random.seed(seed)
    database = Database(source)
    data = {name: numpy_backed(table) for name, table in database.tables.items()}
    try:
        synthesizer = (HMASynthesizer if len(data) > 1 else GaussianCopulaSynthesizer)(metadata(database.tables))
    except SynthesizerInputError:
        sys.exit("refuses the schema")
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"\nstill training after {seconds:.0f} s"))
    signal.alarm(round(seconds))
    synthesizer.fit(data)
    signal.alarm(0)
    drawn = synthesizer.sample_scale() if len(data) > 1 else synthesizer.sample(*map(len, data.values()))
    database.write(drawn, output)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
