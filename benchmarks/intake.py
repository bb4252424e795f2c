"""CPU time and peak memory of reading, ingest, writing and evaluation, each in a process of its own.

    python benchmarks/intake.py DATABASE... [--formats parquet,csv,jsonl,sqlite,duckdb]

Each database is written in every format and ingested from there. It is then evaluated against itself.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tablekin import evaluation, ingest, storage
from tablekin.parameters import EvaluationSettings, IngestSettings, ReadSettings
from tablekin.schema import Schema
from tablekin.tables import chunks


def take_in(location: Path, schema_file: Path | None, folder: Path) -> None:
    source, read = storage.open_source(location, ReadSettings()), ReadSettings()
    raw = {name: source.read(name) for name in source.table_names()}
    tables, schema, _ = ingest.prepare(raw, ingest.read_schema(schema_file), Schema(), IngestSettings(), read)
    folder.mkdir(exist_ok=True)
    (folder / "schema.json").write_text(schema.model_dump_json())
    for number, name in enumerate(schema.tables):
        chunks.write(tables[name], folder / f"{number}.arrow")


def taken_in(folder: Path) -> tuple[dict, Schema]:
    schema = Schema.model_validate_json((folder / "schema.json").read_text())
    return {name: chunks.read(folder / f"{number}.arrow") for number, name in enumerate(schema.tables)}, schema


def write(folder: Path, output: Path, format: str) -> None:
    storage.open_destination(output, format, format, overwrite=False).write(*taken_in(folder))


def evaluate(folder: Path, full: bool) -> None:
    (real, schema), (synthetic, _) = taken_in(folder), taken_in(folder)
    held_out = {
        name: chunks.gather(lambda span, subjects=subjects: subjects[span] % 10 == 0, len(subjects))
        for name, subjects in ((name, ingest.subject_rows(schema, real, name)) for name in real)
    }
    evaluation.score(real, synthetic, schema, EvaluationSettings(full=full), 0, held_out=held_out)


def measured(work, *arguments) -> str:
    started = time.process_time()
    work(*arguments)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{time.process_time() - started:.1f} s | {megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="+", type=Path)
    parser.add_argument("--formats", default="parquet,csv,jsonl,sqlite,duckdb")
    options = parser.parse_args()
    print("| Database | Step | CPU time | Peak memory |\n|---|---|---|---|")
    for database in options.databases:
        schema = storage.open_source(database, ReadSettings()).schema_file
        with tempfile.TemporaryDirectory() as scratch:
            typed = Path(scratch, "typed")
            steps = {"ingest": (take_in, database, schema, typed)}
            for format in filter(None, options.formats.split(",")):
                steps[f"write {format}"] = (write, typed, Path(scratch, format), format)
                steps[f"ingest {format}"] = (take_in, Path(scratch, format), schema, Path(scratch, "again"))
            steps |= {"basic checks": (evaluate, typed, False), "full evaluation": (evaluate, typed, True)}
            for name, step in steps.items():
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    print(f"| {database.name} | {name} | {pool.submit(measured, *step).result()} |", flush=True)


if __name__ == "__main__":
    main()
