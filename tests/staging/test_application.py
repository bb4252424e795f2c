"""One small application's database, from a briefly trained model: what holds by construction."""

import json
import re
import sqlite3
import zoneinfo
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import tablekin

TABLES = """
CREATE TABLE schema_migrations (version TEXT PRIMARY KEY);
CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT UNIQUE, password TEXT, zone TEXT, tier TEXT, code TEXT UNIQUE,
    iban TEXT, pin INT, active BOOLEAN, posts_count INT, last_post_id INT REFERENCES posts, created_at DATETIME);
CREATE TABLE pages (id INTEGER PRIMARY KEY, kind TEXT, path TEXT UNIQUE, depth INT, numchild INT);
CREATE TABLE articles (page_id INTEGER PRIMARY KEY REFERENCES pages, words INT);
CREATE TABLE homes (page_id INTEGER PRIMARY KEY REFERENCES pages, featured_id INT REFERENCES pages, blocks JSON);
CREATE TABLE sites (id INTEGER PRIMARY KEY, hostname TEXT, root_id INT REFERENCES pages);
CREATE TABLE posts (id INTEGER PRIMARY KEY, user_id INT NOT NULL REFERENCES users, created_at DATETIME,
    expires_at DATETIME, month DATE);
CREATE TABLE likes (id INTEGER PRIMARY KEY, user_id INT NOT NULL REFERENCES users, item_type TEXT, item_id INT,
    UNIQUE (user_id, item_type, item_id));
CREATE TABLE reviews (id INTEGER PRIMARY KEY, like_id INT NOT NULL REFERENCES likes, item_type TEXT, item_id INT);
CREATE TABLE accounts (id INTEGER PRIMARY KEY, type TEXT, login TEXT NOT NULL);
CREATE TABLE follows (id INTEGER PRIMARY KEY, account_id INT REFERENCES accounts, item_type TEXT, item_id INT);
INSERT INTO schema_migrations VALUES ('20240101');
INSERT INTO pages VALUES (50, 'Home', '0001', 1, 3);
INSERT INTO homes VALUES (50, 51, '[{"type": "hero", "value": "Hello"}]');
INSERT INTO sites VALUES (1, 'shop.test', 50);
"""
SCHEMA = {
    "public": "tier",
    "generate": {"code": {"regex": "(AB|XY)-[0-9]{4}"}, "iban": {"faker": "iban"}, "pin": {"value": 1234}},
}
START = datetime(2020, 1, 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("application") / "real.sqlite"
    authors = rng.integers(1, 61, 200).tolist()
    users = [
        (
            *(n, f"u{n}@acme.io", f"pbkdf2_sha256$600000${rng.bytes(11).hex()}${rng.bytes(22).hex()[:43]}="),
            *(
                sorted(zoneinfo.available_timezones())[n],
                "gold" if n <= 3 else f"t{n % 20}",
                f"c{n}",
                "x",
                n,
                n % 9 > 0,
            ),
            *(authors.count(n), 200 - authors[::-1].index(n) if n in authors else None, str(START + timedelta(n))),
        )
        for n in range(1, 61)
    ]
    days = [START + timedelta(days=70 + n, hours=n % 24) for n in range(200)]
    rows = {
        "users": users,
        "posts": [
            (n + 1, authors[n], str(day), str(day + timedelta(days=400)), f"{day:%Y-%m}-01")
            for n, day in enumerate(days)
        ],
        "pages": [(51 + n, "Folder", f"0001000{n + 1}", 2, 8) for n in range(3)]
        + [(60 + n, "Article", f"0001000{n // 8 + 1}000{n % 8 + 1}", 3, 0) for n in range(24)],
        "articles": [(60 + n, 100 + n) for n in range(24)],
        "likes": [(n, n % 60 + 1, *(("Post", n + 1) if n % 3 else ("Page", 60 + n % 23))) for n in range(150)],
        "accounts": [(n, "Account", f"ann.lee{n}") for n in range(30)]
        + [(30, "Guest", ""), *((n, "Team", "") for n in (31, 32, 33))],
        "follows": [(n, n % 30, *(("Post", n % 7 + 1) if n % 2 else ("Page", 60 + n % 7))) for n in range(120)],
    }
    rows["reviews"] = [(n, like[0], *like[2:]) for n, like in enumerate(rows["likes"][:4])]
    with sqlite3.connect(path) as database:
        database.executescript(TABLES)
        for name, values in rows.items():
            database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(values[0]))})", values)
    database.close()
    tablekin.fit(path, schema={"tables": {"users": SCHEMA}}, params={"training.steps": 20}).save(
        path.with_name("model")
    )
    return tablekin.load(path.with_name("model"))


@pytest.fixture(scope="module")
def made(model):
    return model.sample(scale=2)


def test_polymorphic_keys_find_their_rows(made):
    likes = made["likes"]
    assert set(likes.item_type) == {"Post", "Page"}
    for type, table in (("Post", "posts"), ("Page", "pages")):
        assert likes.item_id[likes.item_type == type].isin(made[table].id).all()
    assert not likes.duplicated(["user_id", "item_type", "item_id"]).any()


def test_keys_that_name_one_row_still_do(made):
    both = made["reviews"].merge(made["likes"], left_on="like_id", right_on="id")
    assert len(both) == 8 and (both.item_type_x == both.item_type_y).all() and (both.item_id_x == both.item_id_y).all()


def test_each_class_has_its_own_columns_and_children_and_no_link_repeats(made):
    accounts, follows = made["accounts"], made["follows"]
    assert set(accounts.type) == {"Account", "Team"}
    assert ((accounts.login != "") == (accounts.type == "Account")).all()
    assert set(follows.account_id) == set(accounts.id[accounts.type == "Account"])
    assert not follows.duplicated(["account_id", "item_type", "item_id"]).any()


def test_an_update_keeps_the_tree_and_the_polymorphic_keys(model):
    new = {
        "pages": pd.DataFrame({"id": [900, 901, 902], "kind": ["Home", "Folder", "Article"]}).assign(
            path=["0002", "00020001", "000200010001"], depth=[1, 2, 3], numchild=[1, 1, 0]
        ),
        "articles": pd.DataFrame({"page_id": [902], "words": [120]}),
        "homes": pd.DataFrame({"page_id": [900], "featured_id": [901], "blocks": ["[]"]}),
        "likes": pd.DataFrame({"id": range(21), "user_id": range(7, 28), "item_type": ["Page", *["Post"] * 20]}).assign(
            item_id=[902, *range(9000, 9020)]  # old posts, which are not at hand
        ),
    }
    made = model.update(new, params={"training.steps": 2}).sample()
    pages = made["pages"]
    assert len(pages) == 31 and (pages.depth == pages.path.str.len() // 4).all()
    assert pages.path[pages.depth > 1].str[:-4].isin(pages.path).all()
    assert sorted(made["articles"].page_id) == sorted(pages.id[pages.kind == "Article"])
    test_polymorphic_keys_find_their_rows(made)


def test_the_tree_is_whole_and_the_site_is_at_its_top(made):
    pages = made["pages"].set_index("path")
    assert len(pages) == 56
    assert (pages.depth == pages.index.str.len() // 4).all()
    assert (pages.numchild == [sum(pages.index.str[:-4] == path) for path in pages.index]).all()
    assert pages.groupby("depth").kind.unique().map(list).tolist() == [["Home"], ["Folder"], ["Article"]]
    assert made["sites"].to_dict("records") == [{"id": 1, "hostname": "shop.test", "root_id": pages.id["0001"]}]


def test_a_row_has_the_row_of_its_subtype(made):
    ids = made["pages"].groupby("kind").id.apply(sorted)
    assert (sorted(made["articles"].page_id), sorted(made["homes"].page_id)) == (ids["Article"], ids["Home"])
    assert made["homes"].blocks.tolist() == ["[]"]


def test_ids_rise_with_time_and_counters_and_last_children_are_true(made):
    users, posts = made["users"].set_index("id"), made["posts"].set_index("id")
    assert posts.index.is_monotonic_increasing and posts.created_at.is_monotonic_increasing
    assert (users.posts_count == posts.user_id.value_counts().reindex(users.index, fill_value=0)).all()
    last = users.last_post_id.dropna()
    assert len(last) > 60 and (posts.user_id[last].to_numpy() == last.index).all()


def test_stand_ins_keep_formats_and_follow_the_schema_file(made):
    users = made["users"]
    assert users.password.str.fullmatch(r"pbkdf2_sha256\$600000\$\w{22}\$\w{43}=").all()
    assert set(users.zone) <= zoneinfo.available_timezones()
    assert users.code.is_unique and set(users.code.str.extract(r"^(\w\w)-\d{4}$")[0]) == {"AB", "XY"}
    assert users.iban.str.fullmatch(r"[A-Z]{2}\d\d\w{10,}").all() and set(users.pin) == {1234}
    assert set(users.tier) <= {"gold", *(f"t{n}" for n in range(20))}


def test_until_moves_every_date_by_the_same_weeks(model, made):
    moved = model.sample(scale=2, until="2031-06-30")

    def dates(tables, table, column):
        return pd.to_datetime(tables[table][column])

    columns = [("users", "created_at"), ("posts", "created_at"), ("posts", "expires_at")]
    [shift] = {each for place in columns for each in dates(moved, *place) - dates(made, *place)}
    assert not shift % timedelta(weeks=1)
    latest = max(dates(moved, *place).max() for place in (*columns[:2], ("posts", "month")))
    assert datetime(2031, 6, 1) <= latest < datetime(2031, 7, 1)
    assert set(dates(moved, "posts", "month").dt.day) == {1}


def test_the_report_compares_the_dates_as_they_were_drawn(tablekin_command, tmp_path):
    days = pd.Series(pd.date_range("2020-01-01", periods=120, freq="31h"))
    pd.DataFrame({"at": days, "month": days.dt.strftime("%Y-%m-01")}).to_csv(tmp_path / "visits.csv", index=False)
    for name, options in {"plain": (), "moved": ("--until", "2031-06-30")}.items():
        files = ("--output", tmp_path / f"{name}.csv", "--report", tmp_path / f"{name}.html")
        tablekin_command("run", tmp_path / "visits.csv", *files, *options, "--params", "training.steps=2")
    plain, moved = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("plain", "moved"))
    assert "2031-" in (tmp_path / "moved.csv").read_text()
    assert (moved["tables"], moved["privacy"]) == (plain["tables"], plain["privacy"])


def test_added_rows_are_ordinary_ones_with_children_and_break_no_key(model, made):
    taken = made["users"].iloc[-1]
    users = pd.DataFrame({"id": [taken.id, 9000], "email": ["qa@shop.test", made["users"].email[7]]})
    posts = pd.DataFrame({"user_id": [9000], "created_at": ["2001-02-03 04:05:06"]})
    tables = model.sample(scale=2, add={"users": users, "posts": posts})
    found = tables["users"].merge(users)
    assert (len(found), found.active.all(), len(tables["users"])) == (2, True, 120)
    assert tables["users"].id.is_unique and tables["users"].email.is_unique
    assert tables["posts"].user_id.isin(tables["users"].id).all()
    assert tables["posts"].user_id[tables["posts"].created_at.astype(str) < "2002"].tolist() == [9000]
    assert found.posts_count.tolist() == tables["posts"].user_id.value_counts().reindex(found.id, fill_value=0).tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"add": {"users": pd.DataFrame({"emial": ["a"]})}}, "Did you mean 'email'"),
        ({"add": {"users": pd.DataFrame({"email": ["a", "a"]})}}, "The key ['email'] repeats"),
        ({"add": {"posts": pd.DataFrame({"user_id": [9000]})}}, "names no row of 'users'"),
        ({"add": {"sites": pd.DataFrame({"hostname": ["a"]})}}, "it is copied"),
        ({"add": {"users": pd.DataFrame({"tier": ["a"] * 61})}}, "--rows users=N"),
        ({"until": "soon"}, "such as 2031-06-30"),
    ],
)
def test_bad_requests_are_refused(model, options, message):
    with pytest.raises(tablekin.TablekinError, match=re.escape(message)):
        model.sample(**options)


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        ({"regex": "[a-"}, "regex is not valid"),
        ({"faker": "seed_instance"}, "Unknown provider"),
        ({"faker": "profile"}, "does not give a text"),
        ({"value": "many"}, "cannot hold"),
        ({"value": 1, "faker": "iban"}, "Give one of"),
    ],
)
def test_bad_generators_are_refused_before_training(generator, message):
    with pytest.raises(tablekin.TablekinError, match=message):
        tablekin.fit(pd.DataFrame({"n": [1, 2, 2]}), schema={"tables": {"table": {"generate": {"n": generator}}}})
