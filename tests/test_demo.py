from tablekin import ingest
from tablekin.evaluation import check_validity
from tablekin.ingest import demo


def test_the_demo_has_six_tables_whose_keys_hold():
    tables = demo.tables()
    assert list(tables) == ["people", "teams", "batting", "pitching", "salaries", "series"]
    assert min(map(len, tables.values())) > 200
    assert not check_validity(tables, tables, ingest.read_schema(demo.SCHEMA_FILE))
