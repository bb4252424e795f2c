"""Made the models and the workspace in `format_1`. It must be run with the code of commit 4bbc6a8, and no later one.

    git worktree add ../released 4bbc6a8
    PYTHONPATH=../released/src:tests python tests/released/make_format_1.py postgresql=URL mariadb=URL mysql=URL

Each URL names an empty database. Only what `format_1` lacks is made, as a fixture that is there must never change.
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

from released import databases, sources
from storage_steps import sql
from tablekin.orchestration.stamps import code_version

import tablekin
from tablekin.cli import main

CODE_OF_4BBC6A8 = "3f82065d70d24bf09b3159c5c74c15db62ea4f436d6b78ee758bf9e7aa34fee4"
FOLDER = Path(__file__).resolve().with_name("format_1")
TINY = {"training.width": 8, "training.steps": 20}
LEARNING = {"training.width": 8, "training.steps": 400}
SEQ2SEQ = LEARNING | {"planning.engine": "seq2seq"}


def club():
    source = sources.write_parquet(sources.club(), Path("club"))
    return tablekin.fit(source, schema=FOLDER / "schema.yml", params=LEARNING)


def database(server, location):
    sql(location, *databases.statements(server))
    return tablekin.fit(location, params=TINY)


def models(urls):
    reusing = {"training.seq2seq.reuse_parent": True, "planning.digits.bins": 20}
    return {
        "club": club,
        "gpt2_history": lambda: tablekin.fit(sources.bank(), params=LEARNING | {"training.history": "gpt2"}),
        "seq2seq": lambda: tablekin.fit(sources.bank(), params=SEQ2SEQ),
        "seq2seq_reusing": lambda: tablekin.fit(sources.bank(), params=SEQ2SEQ | reusing),
        "exports": lambda: tablekin.fit(sources.exports(Path("exports")), schema=sources.EXPORTS_SCHEMA, params=TINY),
        "workbook": lambda: tablekin.fit(sources.workbook("stock.xlsx"), params=TINY),
        "json_array": lambda: tablekin.fit(sources.json_array("stock.json"), params=TINY),
        "frame": lambda: tablekin.fit(sources.frame(), params=TINY),
        "sqlite": lambda: database("sqlite", "shop.sqlite"),
        "duckdb": lambda: database("duckdb", "shop.duckdb"),
        "postgresql": lambda: database("postgresql", urls["postgresql"]),
        "mariadb": lambda: database("mariadb", urls["mariadb"]),
        "mysql": lambda: database("mysql", urls["mysql"]),
    }


def workspace():
    """Two runs, of which the second only samples and scores. Its model is `of_workspace`."""
    sources.bank_folder(Path("bank"))
    options = ["--workspace", "workspace", "--params", "training.width=8,training.steps=400"]
    main(["run", "bank", "--output", "first", *options], standalone_mode=False)
    options += ["--scale", "0.5", "--report", "report.html", "--params", "model=model"]
    main(["run", "bank", "--output", "second", *options], standalone_mode=False)
    make_portable(Path("workspace"))
    shutil.copytree("workspace", FOLDER / "workspace")
    shutil.copytree("model", FOLDER / "models" / "of_workspace")


def make_portable(workspace):
    """The only edits: the source's path names no machine, and the versions are older than any clock that reads them."""
    for file in workspace.glob("1_ingest/origin.json/*/origin.json"):
        file.write_text(file.read_text().replace(f"{Path.cwd()}/", "/exports/"))
        file.with_name(".sha256").unlink()  # a cache of the file's digest
    for version in list(workspace.rglob("????-??-??T*Z")):
        version.rename(version.with_name("2020" + version.name[4:]))


if __name__ == "__main__":
    if code_version() != CODE_OF_4BBC6A8:
        sys.exit(f"{Path(tablekin.__file__).parent} is not the code of commit 4bbc6a8.")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name, fit in models(dict(argument.split("=", 1) for argument in sys.argv[1:])).items():
            if not (FOLDER / "models" / name).exists():
                fit().save(FOLDER / "models" / name)
        if not (FOLDER / "workspace").exists():
            workspace()
