import pytest

from tablekin import TablekinError
from tablekin.storage.source_guard import keep_apart
from tablekin.storage.sql.servers import parse_url
from tablekin.storage.urls import public, with_credentials


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@db/shop",
        "postgresql+psycopg://ann:a@b/hunter2:c@db:5432/shop",
        "mysql://db/shop?user=ann&password=hunter2",
        "postgresql://db:5432/shop?password=a@hunter2",
        "postgresql://ann@server:hunter2@db/shop",
        "postgresql://ann:hunter2@db/shop?application_name=a@b",
    ],
)
def test_a_public_url_has_no_password(url):
    assert "hunter2" not in public(url)
    assert "/shop" in public(url)


@pytest.mark.parametrize(
    ("login", "user", "password"),
    [
        ("ann:p%40ss", "ann", "p@ss"),
        ("ann:p@s/s", "ann", "p@s/s"),
        ("ann@corp:x", "ann@corp", "x"),
        ("ann", "ann", None),
    ],
)
def test_the_driver_gets_the_login_that_is_hidden(login, user, password):
    url = parse_url(f"postgresql://{login}@db:5432/shop?sslrootcert=/home/a@b/root.crt")
    assert (url.username, url.password, url.host, url.database) == (user, password, "db", "shop")


def test_a_password_comes_from_the_url_then_the_environment_then_the_credentials(monkeypatch):
    stored = {"source": {"username": "bob", "password": "p@ss"}}
    assert with_credentials("postgresql://db/shop", "source", stored) == "postgresql://bob:p%40ss@db/shop"
    assert with_credentials("postgresql://db/shop", "output", stored) == "postgresql://db/shop"
    monkeypatch.setenv("TABLEKIN_SOURCE_PASSWORD", "env")
    assert with_credentials("postgresql://ann@db/shop", "source", stored) == "postgresql://ann:env@db/shop"
    assert with_credentials("postgresql://ann:own@db/shop", "source", stored) == "postgresql://ann:own@db/shop"
    assert with_credentials("sqlite:///shop.db", "source", stored) == "sqlite:///shop.db"


@pytest.mark.parametrize(
    "target", ["real", "real/.", ".", "link", "real/people.csv", "real/people/part", "real/shop.sqlite"]
)
def test_the_source_is_kept_apart(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "real").mkdir()
    (tmp_path / "real" / "shop.sqlite").touch()
    (tmp_path / "link").symlink_to("real")
    with pytest.raises(TablekinError, match="could replace the source"):
        keep_apart(target, "real", "the source", ["people"])
    keep_apart("real/fake", "real", "the source", ["people"])
    keep_apart("real2", "real", "the source", ["people"])
