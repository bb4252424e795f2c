import datetime
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pytest
from evaluation.shop import SCHEMA, link, schema_of, score, shop, shuffled

from tablekin import evaluation
from tablekin.training import TrainingMetrics

HOSTILE = "</text></svg><img src=x onerror='alert(1)'><script>alert(2)</script>\"{{ 7*7 }}&"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += f"{data}\n"


def planted():
    """One more customer, who is unlike all others and has 500 identical orders."""
    tables = shop(1)
    customer = {"id": 424242, "name": "Zebulon", "email": "zebulon@planted.example", "city": "Atlantis"}
    customer |= {"age": 117, "salary": 98765432.0, "member": True}
    order = {"customer": 424242, "day": datetime.date(1871, 3, 4), "total": 7654321.0, "shop": "Xanadu"}
    for name, rows in {"customers": [customer], "orders": [order | {"id": 10**6 + at} for at in range(500)]}.items():
        tables[name] = pa.concat_tables([tables[name], pa.Table.from_pylist(rows, tables[name].schema)])
    return tables


@pytest.mark.parametrize("synthetic", [planted(), shop(2)], ids=["copy", "other"])
def test_planted_records_are_in_neither_page_nor_json(synthetic):
    scores = score(planted(), synthetic, holdout=shop(3), target="city")
    for text in (Page(evaluation.render_report(scores)).text, scores.model_dump_json(), evaluation.summary(scores)):
        assert not re.search(r"Zebulon|planted|Atlantis|Xanadu|@example|424,?242|98,?765|7,?654,?3|1871-", text)
    bars = {column.name: column.bars for table in scores.tables for column in table.columns}
    assert [bar.label for bar in bars["city"]] == ["Lyon", "Graz", "Turku", "Porto"]
    assert {bar.label for bar in bars["shop"]} == {"Lyon", "Graz", "Turku", "Porto"}
    # Nor do the axes stretch towards them.
    assert float(bars["total"][-1].label) < 300
    assert float(bars["salary"][-2].label.removesuffix("k")) < 80
    assert bars["day"][1].label > "2020"
    assert max(float(counts.bars[-1].label) for counts in scores.child_counts if counts.table == "orders") < 15


def test_a_bar_that_few_subjects_stand_behind_has_no_height():
    tables = {"pay": pa.table({"amount": np.r_[np.arange(50), 520, np.arange(950, 1_000)]})}
    (column,) = score(tables, tables, schema_of(pay={"columns": {"amount": "numerical"}})).tables[0].columns
    assert [(bar.label, bar.synthetic) for bar in column.bars if bar.real is None] == [("500", None)]


def test_with_too_few_subjects_no_value_is_shown():
    scores = score(shop(1, 4), shop(2, 4))
    assert not any(column.bars for table in scores.tables for column in table.columns)


@pytest.fixture(scope="module")
def hostile_page():
    def tables(seed):
        random = np.random.default_rng(seed)
        kind = random.integers(0, 2, 300)
        parents = pa.table(
            {"id": np.arange(300), HOSTILE: np.array(["<b>x</b>", HOSTILE])[kind], "<i>": kind + random.random(300)}
        )
        return {HOSTILE: parents, "<u>": pa.table({"<a>": np.arange(300), "<q>": kind})}

    schema = schema_of(
        **{
            HOSTILE: {"primary_key": ["id"], "columns": {"id": "id", HOSTILE: "categorical", "<i>": "numerical"}},
            "<u>": {
                "foreign_keys": [link("<a>", HOSTILE)],
                "subject": HOSTILE,
                "columns": {"<a>": "id", "<q>": "numerical"},
            },
        }
    )
    synthetic = shuffled(tables(2), HOSTILE, HOSTILE) | {"<script>": pa.table({"a": [1]})}
    return evaluation.render_report(score(tables(1), synthetic, schema, tables(3), target=f"{HOSTILE}.{HOSTILE}"))


def test_hostile_names_and_values_stay_text(hostile_page):
    page = Page(hostile_page)
    assert not page.tags & {"script", "img", "i", "u", "q"}
    assert not page.attributes & {"onerror", "src"}
    assert HOSTILE in page.text
    assert "<b>x</b>" in page.text


@pytest.mark.slow
def test_a_hundred_tables_and_a_thousand_columns_make_a_small_page():
    def tables(seed):
        random = np.random.default_rng(seed)
        return {
            f"t{index}": pa.table(
                {"id": np.arange(40), "up": np.arange(40)} | {f"c{at}": random.random(40) for at in range(width)}
            )
            for index, width in enumerate([1_000] + [4] * 99)
        }

    real = tables(1)
    schema = schema_of(
        **{
            name: {
                "foreign_keys": [link("up", f"t{(index - 1) // 2}")] if index else [],
                "subject": "t0",
                "columns": dict.fromkeys(table.column_names, "numerical") | {"id": "id", "up": "id"},
            }
            for index, (name, table) in enumerate(real.items())
        }
    )
    scores = score(real, tables(2), schema)
    html = evaluation.render_report(scores)
    assert scores.passed
    assert len(scores.tables[0].columns) == 1_000
    assert "the worst 4 of 1000 columns" in html
    assert "charted for the 60 tables" in html
    assert len(html) < 1_000_000


def test_the_page_opens_in_a_browser_without_errors_or_requests(hostile_page, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api", reason="the browser test needs playwright")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("the browser test needs Chromium on the PATH")
    shop_page = evaluation.render_report(score(shop(1), shuffled(shop(2), "orders", "customer"), target="age"))
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        for name, html in {"shop": shop_page, "hostile": hostile_page}.items():
            path, page, events = tmp_path / f"{name}.html", browser.new_page(), []
            path.write_text(html, encoding="utf-8")
            for event in ("console", "pageerror", "dialog", "request"):
                page.on(event, lambda happened, events=events: events.append(getattr(happened, "url", str(happened))))
            page.goto(path.as_uri())
            assert page.inner_text("h1").startswith("Failed on")
            assert page.locator("section").count() == 8
            assert page.locator(".cards path.synthetic").first.bounding_box()["width"] > 20
            for width in (1_200, 400):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert events == [path.as_uri()]


def test_loss_curves_are_drawn_only_where_there_are_metrics():
    losses = [("train", "loss", "", 9 - step / 100, step) for step in range(1, 501)]
    losses += [("validation", "loss", "", value, step) for step, value in ((1, float("nan")), (500, 4.5))]
    losses += [("validation", "loss_by_bin", "<b>low", value, step) for step, value in ((1, 8), (500, 3.25))]
    names = ("data_pass", "metric", "label", "value", "step")
    measurements = [dict(zip(names, each, strict=True), epoch=1) for each in losses]
    part = {"planned_steps": 500, "batch_rows": 8, "restarts": 0, "ending": "plateau", "measurements": measurements}
    real, settings = shop(1, size=40), evaluation.EvaluationSettings()
    scores = evaluation.score(
        real, real, SCHEMA, settings, 0, metrics={"orders": TrainingMetrics(parts={"rows": part})}
    )
    [learning] = scores.training
    assert len(learning.losses["train"]) <= 60
    assert (learning.losses["train"][500], learning.losses["validation"]) == (4, {500: 4.5})
    html = evaluation.render_report(scores)
    assert html.count('<path class="curve') == 2
    assert re.search(r"<b>low\s+3\.25", Page(html).text)
    assert 'id="training"' not in evaluation.render_report(score(real, real, full=False))
