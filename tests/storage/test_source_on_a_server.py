"""No command writes over a source on a server, however the URL is spelt."""

import pandas as pd
import pytest
import sqlalchemy

import tablekin

QUICK = ("--params", "training.steps=5")
PEOPLE = pd.DataFrame({"age": [*range(20, 40)] * 3})


def connect(url):
    driven = url.replace("postgresql:", "postgresql+psycopg:").replace("mysql:", "mysql+pymysql:")
    return sqlalchemy.create_engine(driven, poolclass=sqlalchemy.NullPool).begin()


@pytest.mark.parametrize(("dialect", "alias"), [("postgresql", "postgres"), ("mysql", "mariadb")])
def test_a_server_is_known_by_any_spelling(dialect, alias, new_database, tablekin_command, tmp_path):
    url, model = new_database(dialect), tmp_path / "model"
    with connect(url) as connection:
        PEOPLE.to_sql("people", connection, index=False)
    tablekin_command("fit", url, "--model", model, *QUICK)
    assert url.rpartition("/")[2] not in (model / "tablekin.json").read_text()
    for spelling in (url, url.replace(dialect, alias).replace("127.0.0.1", "127.1")):
        for command in (("sample", model), ("run", url)):
            result = tablekin_command(*command, "-o", spelling, "--overwrite", status=2)
            assert "could replace the source" in result.stderr
            assert url.partition("@")[0] not in result.stderr
    with connect(url) as connection:
        assert pd.read_sql("SELECT * FROM people", connection).equals(PEOPLE)
    other = new_database(dialect)
    for _ in range(2):
        tablekin_command("sample", model, "-o", other, "--overwrite")


def test_another_schema_may_be_written_unless_it_held_tables_of_the_source(new_database, tablekin_command, tmp_path):
    url = new_database("postgresql")
    with connect(url) as connection:
        connection.exec_driver_sql("CREATE SCHEMA sales; CREATE SCHEMA fake; CREATE SCHEMA new")
        PEOPLE.to_sql("people", connection, index=False)
    tablekin.fit(url, params={"training.steps": 5}).save(tmp_path / "public")
    with connect(url) as connection:
        PEOPLE.to_sql("buyers", connection, schema="sales", index=False)
    tablekin.fit(url, params={"training.steps": 5}).save(tmp_path / "all")
    tablekin.fit(f"{url}?schema=sales", params={"training.steps": 5}).save(tmp_path / "one")

    def sample(model, options, status=0):
        return tablekin_command("sample", tmp_path / model, "-o", url + options, "--overwrite", status=status).stderr

    for model, options in ("public", ""), ("public", "?schema=public"), ("one", "?schema=sales"), ("all", ""):
        assert "could replace the source" in sample(model, options, status=2)
    for options in ("?schema=sales,public", "?schema=*"):
        assert "could replace the source" in sample("all", options, status=2)
        assert "could replace the source" in sample("one", options, status=2)
    for model, options in 2 * [("public", "?schema=new"), ("one", "?schema=fake"), ("one", "?schema=public")]:
        sample(model, options)
