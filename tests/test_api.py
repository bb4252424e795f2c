import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tablekin


@pytest.fixture(scope="module")
def model(shop_frames, shop_schema):
    return tablekin.fit(shop_frames, schema=shop_schema, effort="draft")


def test_samples_have_the_sources_columns_and_dtypes(model, shop_frames):
    tables = model.sample(scale=2, seed=1)
    assert list(tables) == list(shop_frames)
    assert len(tables["customers"]) == 160
    for name, frame in shop_frames.items():
        pd.testing.assert_series_equal(tables[name].dtypes, frame.dtypes)
    pd.testing.assert_frame_equal(tables["regions"], shop_frames["regions"])


def test_a_saved_model_samples_the_same(model, tmp_path):
    model.save(tmp_path / "model")
    before, after = (each.sample(rows={"customers": 25}, seed=3) for each in (model, tablekin.load(tmp_path / "model")))
    assert len(after["customers"]) == 25
    for name in before:
        pd.testing.assert_frame_equal(before[name], after[name])


def test_evaluate_tells_valid_output_from_broken_keys(model, shop_frames, shop_schema, tmp_path):
    tables = model.sample()
    assert tablekin.evaluate(shop_frames, tables, schema=shop_schema).to_dict()["faults"] == []
    broken = tablekin.evaluate(shop_frames, tables | {"customers": tables["customers"].head(9)}, schema=shop_schema)
    assert not broken.passed
    lacking = tablekin.evaluate(shop_frames, {"customers": tables["customers"]}, schema=shop_schema)
    assert {fault["table"] for fault in lacking.to_dict()["faults"]} >= {"regions", "Order Lines"}
    broken.save(tmp_path / "report.html")
    assert "Order Lines" in (tmp_path / "report.html").read_text()


def test_bad_input_raises_tablekins_own_error(model, shop_frames, tmp_path):
    with pytest.raises(tablekin.TablekinError, match="Did you mean 'customers'"):
        model.sample(rows={"customer": 5})
    with pytest.raises(tablekin.TablekinError, match="several tables"):
        model.sample(rows=5)
    with pytest.raises(tablekin.TablekinError, match="draft"):
        tablekin.fit(shop_frames, effort="quick")
    with pytest.raises(tablekin.TablekinError, match="absent"):
        tablekin.fit(tmp_path / "absent")


def test_a_plain_script_keeps_its_logging_its_hooks_and_its_folder(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("""
import logging, os, sys
import numpy as np
import pandas as pd
logging.basicConfig(filename="../script.log", filemode="w")
state = lambda: (logging.root.handlers[:], logging.root.level, sys.excepthook, sys.displayhook)
before = state()
import tablekin
frame = pd.DataFrame({"size": range(60), "kind": ["a", "b", "c"] * 20})
[table] = tablekin.fit(frame, effort="draft").sample(rows=7).values()
logging.warning("still logging")
print(table.shape, state() == before, os.listdir())
""")
    (tmp_path / "empty").mkdir()
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path / "empty", capture_output=True, text=True, check=False
    )
    assert (result.stdout, result.stderr) == ("(7, 2) True []\n", "")
    assert "still logging" in (tmp_path / "script.log").read_text()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_nested_columns_and_extreme_magnitudes_come_back_in_kind():
    rng, rows = np.random.default_rng(0), 200
    real = pd.DataFrame({f"x{n}": rng.random(rows) for n in range(20)})
    real = real.assign(tiny=rng.random(rows) * 1e-300, huge=rng.random(rows) * 1e308)
    real = real.assign(tags=[[1, 2]] * rows, extra=[{"a": n} for n in range(rows)])
    fake = tablekin.fit(real, params={"training.steps": 5}).sample()["table"]
    assert (type(fake.tags[0]), type(fake.extra[0])) == (list, dict)
    assert 0 < fake.tiny.median() < 1e-299
    assert 1e306 < fake.huge[0] < np.inf


def test_a_saved_report_replaces_only_a_report_unless_asked(shop_frames, tmp_path):
    result = tablekin.evaluate(shop_frames["regions"], shop_frames["regions"])
    result.save(page := tmp_path / "index.html")
    result.save(page)
    page.write_text("my home page")
    with pytest.raises(tablekin.TablekinError, match="overwrite=True"):
        result.save(page)
    result.save(page, overwrite=True)
    assert "my home page" not in page.read_text()
    (tmp_path / "site.html").mkdir()
    with pytest.raises(tablekin.TablekinError, match="is no report"):
        result.save(tmp_path / "site.html", overwrite=True)
