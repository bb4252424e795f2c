"""Runs the examples of one page as its reader would: in order, and in one folder that has the files they name."""

import ast
import re
import shlex
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pandas as pd
import yaml
from kedro_command import kedro
from manual import data
from sqlalchemy import create_engine, make_url
from storage_steps import sql

import tablekin

DEMO = "kedro run"
STEPS = 3
BRIEFLY = {"training.steps": STEPS}
TRAINING = ("run", "fit", "update", "tune")
DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}
OUTPUT = re.compile(r"(?:--(?:output|model|report) |[ ,](?:output|model|report)=|> )([^\s,]+)")
ELSEWHERE = re.compile(r"""(?i)address ?[=:"']|ray\.init|(?:^|[\s='"])(?:/\w|~/)""")
# What an example may name, and the batch of rows that it holds.
FOLDERS = dict.fromkeys(["exports", "careers", "shop", "SOURCE", "REAL"], 0)
FOLDERS |= dict.fromkeys(["new_rows", "unseen", "NEW_SOURCE", "SYNTHETIC"], 1)


class Reader:
    def __init__(self, page, command, new_database, model_of, monkeypatch):
        """`page` is its examples, and `model_of` gives the folder of a model of some tables."""
        self._page, self._command, self._new_database = page, command, new_database
        self._model_of, self._monkeypatch = model_of, monkeypatch
        self._tables = data.named_in(" ".join(example.text for example in page))
        self._variables = {}
        for owner, name in (tablekin, "fit"), (tablekin.Model, "update"):
            monkeypatch.setattr(owner, name, _briefly(getattr(owner, name)))

    def run(self, example):
        text = re.sub(r"\w+://[^\s'\",]+", self._own_database, example.text)
        assert not ELSEWHERE.search(text), "It names a host, or a path outside its folder."
        text = re.sub(r"\bbatches: \d+", "batches: 2", text)
        getattr(self, f"_run_{example.language}")(text)

    def _run_sh(self, text, shorten=True):
        outputs = [Path(name) for name in OUTPUT.findall(text) if "://" not in name]
        for output in outputs:  # a page's commands may be alternatives, with the same output
            for old in (output, output.with_suffix(".json")):
                shutil.rmtree(old) if old.is_dir() else old.unlink(missing_ok=True)
        self._provide_files(text)
        self._provide_results(OUTPUT.sub("", text))
        if pin := re.search(r"(\w+)__network:(\S+)", text):
            text = text.replace(pin[2], max(Path("data").glob(f"*/network/{pin[1]}/*")).name)
        command, _, redirected = text.partition(" > ") if re.search(r" > \S+\.\w+$", text) else (text, "", "")
        program, *arguments = shlex.split(command)
        if (program, arguments[:1]) == ("kedro", ["run"]):
            fewer = {"ingest.fraction": 0.03} if text == DEMO else {}  # of the demo's players
            Path("conf/local/parameters.yml").write_text(yaml.safe_dump(BRIEFLY | fewer))
            result = kedro(Path.cwd(), *arguments)
        else:
            assert program == "tablekin", "It is no command of this project."
            if arguments[0] in TRAINING and shorten:
                arguments += ["--params", f"training.steps={STEPS}"]
            if arguments[0] == "tune":
                arguments += ["--trials", "2"]
            result = self._command(*arguments)
        if redirected:
            Path(redirected).write_text(result.stdout, encoding="utf-8")
        assert "no effect" not in result.stderr
        assert [output for output in outputs if not output.exists()] == []
        for url in (name for name in OUTPUT.findall(text) if "://" in name):
            assert sql(url, "SELECT * FROM orders")

    def _run_option(self, text, about="", shorten=True):
        shutil.rmtree("named", ignore_errors=True)
        _write_folder(Path("named"), data.tables(data.named_in(about or text)))
        self._run_sh(f"tablekin run named --output drawn {text}", shorten)

    def _run_yaml(self, text):
        """A block is the file that its first line names, or else a schema, credentials or parameters."""
        document = yaml.safe_load(text)
        if named := re.match(r"# (\S+\.yml)(?:, for: (.+))?\n", text):
            Path(named[1]).write_text(text, encoding="utf-8")
            if named[2]:
                self._run_sh(named[2])
            else:
                commands = " ".join(other.text for other in self._page if other.language == "sh")
                assert all(entry in commands for entry in document), "No command of its page uses it."
        elif "password" in text:
            self._sign_in(document["source"])
        else:
            Path("block.yml").write_text(text, encoding="utf-8")
            option = "--schema" if "tables" in document else "--params"
            self._run_option(f"{option} block.yml", about=text, shorten="batches" not in text)

    def _sign_in(self, credentials):
        url = make_url(self._filled_database("postgresql"))
        ours = {key: getattr(url, key) for key in credentials}
        Path("conf/local/credentials.yml").write_text(yaml.safe_dump({"source": ours}))
        self._run_sh(f"kedro run --pipelines ingest --params source=postgresql://{url.host}:{url.port}/{url.database}")

    def _run_python(self, text):
        self._provide_files(text)
        names = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)]
        assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        for name in {name.id for name in names} - assigned - self._variables.keys():
            self._variables |= self._variable(name, text)
        exec(text, self._variables)

    def _variable(self, name, text):
        """What a block takes for granted."""
        if name == "tablekin":
            return {name: tablekin}
        if name in data.NEEDS:
            return data.tables([name])
        if name == "new_seasons":
            seasons = data.tables(["batting"])["batting"].drop_duplicates("playerID", keep="last")
            return {name: seasons.assign(yearID=seasons.yearID + 1)}
        if name == "model":
            return {name: tablekin.load(self._model_of(data.named_in(text)))}
        return {name: tablekin.load(name)} if Path(name, "tablekin.json").exists() else {}

    def _run_toml(self, text):
        """Installs a package with these metrics, from the page's Python blocks, and trains with them."""
        [(group, metrics)] = tomllib.loads(text)["project"]["entry-points"].items()
        Path("site/example-1.dist-info").mkdir(parents=True)
        Path("site/example-1.dist-info/METADATA").write_text("Name: example\nVersion: 1\n")
        entries = "".join(f"{name} = {target}\n" for name, target in metrics.items())
        Path("site/example-1.dist-info/entry_points.txt").write_text(f"[{group}]\n{entries}")
        for name, target in metrics.items():
            module, _, function = target.partition(":")
            file = Path("site", *module.split(".")).with_suffix(".py")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(next(each.text for each in self._page if f"def {function}(" in each.text))
            self._monkeypatch.syspath_prepend(Path("site").resolve())
            self._run_option(f"--params training.metrics.a.function={name},training.metrics.b.function={target}")

    def _provide_files(self, text):
        shop = data.tables(data.NEEDS["orders"])
        for name in (word for word in re.findall(r"[\w.]+", text) if not Path(word).exists()):
            if name in FOLDERS:
                _write_folder(Path(name), data.tables(self._tables, FOLDERS[name]))
            elif name == "shop.sqlite":
                _write_sqlite(name, shop)
            elif name == "shop.xlsx":
                with pd.ExcelWriter(name) as workbook:
                    for table, rows in shop.items():
                        rows.to_excel(workbook, sheet_name=table, index=False)
            elif name == "mine.csv":
                data.tables(["people"], batch=1)["people"].to_csv(name, index=False)
            elif name == "qa.csv":
                Path(name).write_text("id,joined\n9001,2023-02-03\n")
            elif name == "crm_customers":
                _write_sqlite(name, {"customers": shop["customers"]})
                credentials = {"crm": {"con": f"sqlite:///{Path(name).resolve()}"}}
                Path("conf/local/credentials.yml").write_text(yaml.safe_dump(credentials))

    def _provide_results(self, text):
        """The model or workspace that a command takes from an earlier run."""
        if named := re.match(r"tablekin (?:sample|update) (model|MODEL)\b", text):
            shutil.rmtree(named[1], ignore_errors=True)
            shutil.copytree(self._model_of(self._tables if named[1] == "MODEL" else data.named_in(text)), named[1])
        if text in ("tablekin prune WORKSPACE", "tablekin status WORKSPACE"):
            self._run_sh("tablekin fit SOURCE --model DIR --workspace WORKSPACE")

    def _own_database(self, match):
        """A database of the tests' own server takes the place of one that a page names. Only `shop` has tables."""
        url = make_url(match[0])
        assert url.drivername in DRIVERS, "It names a host that the tests have no server for."
        if url.database != "shop":
            return self._new_database(url.drivername)
        query = match[0].partition("?")[2]
        return self._filled_database(url.drivername, url.query.get("schema")) + f"?{query}" * bool(query)

    def _filled_database(self, dialect, schema=None):
        location = self._new_database(dialect)
        if schema:
            sql(location, f"CREATE SCHEMA {schema}")
        engine = create_engine(make_url(location).set(drivername=DRIVERS[dialect]))
        for name, rows in data.tables(data.NEEDS["orders"]).items():
            rows.to_sql(name, engine, schema=schema, index=False)
        engine.dispose()
        return location


def _briefly(function):
    return lambda *arguments, params=None, **options: function(*arguments, params=BRIEFLY | (params or {}), **options)


def _write_folder(folder, tables):
    folder.mkdir()
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False)


def _write_sqlite(file, tables):
    with closing(sqlite3.connect(file)) as database:
        for name, rows in tables.items():
            rows.to_sql(name, database, index=False)
