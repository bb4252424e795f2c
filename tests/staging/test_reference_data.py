"""What configures an application is copied, less its secrets. What is about people or customers never is."""

import json
import re
from datetime import datetime, timedelta

import pytest
from ingest.detect import detected, prepared

from tablekin.errors import TablekinError

KEY = "sk_live_" + "4eC39HqLyjWDarjtT1zdp7dc"
SECRETS = {
    "smtp_password": ("correct horse", r"[a-z]{7} [a-z]{5}"),
    "db_pass": ("hunter2", r"\w{7}"),
    "mailbox": ("Sunshine2024", r"\w{12}"),
    "relay": ("correct horse", r"[a-z]{7} [a-z]{5}"),
    "gateway": (KEY, r"sk_live_\w{24}"),
    "admin_hash": ("$2b$12$" + "R9h/cIPz0gi.URNNX3kh2O" * 2, r"\$2b\$12\$.{44}"),
    "replica": ("postgres://app:swordfish@db.internal/shop", r"postgres://\w+:\w+@example.com/\w+"),
    "hook": ("https://chat.acme.io/in/9f86d081884c7d659a2feaa0c55ad015", r"https://example.com/.+"),
    "mail_from": ("Ask ingrid.vos@acme.io", r"Ask \w+@example.com"),
    "footer": ("Run by Ingrid Vosloo, +49 30 901820", r"Run by \w+ \w+, \+\d\d \d\d \d{6}"),
    "ldap": ('{"port": 389, "bind_password": "open sesame", "tls": true}', r'{"port": 389, "bind_password": ".*true}'),
    "mailer": ("port: 25\npassword: tr0ub4dor\nssl: true", r"port: 25\npassword: \w{9}\nssl: true"),
}
PLAIN = {"theme": "dark", "password_min_length": "8", "api_token_enabled": "true", "title": "The Corner Shop"}
MIGRATIONS = {"migrations": {"id": [1, 2], "migration": ["2014_create_users", "2015_create_jobs"], "batch": [1, 1]}}


def settings():
    values = {name: value for name, (value, _) in SECRETS.items()} | PLAIN
    return {"settings": {"id": range(len(values)), "name": list(values), "value": list(values.values())}}


@pytest.mark.parametrize("declared", [None, {"settings": {"synthesize": False, "columns": {"value": "text"}}}])
def test_settings_stay_and_their_secrets_keep_only_their_format(declared):
    typed, schema, _ = prepared(settings(), declared)
    assert (schema.tables["settings"].synthesize, schema.tables["settings"].made_up_in_copy) == (False, [])
    values = dict(zip(*typed["settings"].select(["name", "value"]).to_pydict().values(), strict=True))
    assert values.items() >= PLAIN.items()
    assert [name for name, (_, form) in SECRETS.items() if not re.fullmatch(form, values[name])] == []
    assert json.loads(values["ldap"])["tls"] is True
    hidden = f"horse|Sunshine|hunter|{KEY[8:]}|URNNX|swordfish|9f86d0|ngrid|Vosloo|901820|sesame|tr0ub"
    assert not re.search(hidden, " ".join(values.values()))


def test_the_settings_that_are_single_words_are_named(caplog):
    prepared(
        {"settings": {"id": [1, 2, 3], "name": ["relay", "size", "db_pass"], "value": ["sunshine", "20", "opensesame"]}}
    )
    assert "settings ['relay'], which are single words" in caplog.text and "sunshine" not in caplog.text


def test_public_keeps_what_is_doubtful_and_no_secret():
    typed, _, _ = prepared(settings(), {"settings": {"public": "value"}})
    text = " ".join(typed["settings"]["value"].to_pylist())
    assert ("ingrid.vos@acme.io" in text, re.search(f"hunter|{KEY[8:]}|swordfish|sesame", text)) == (True, None)
    with pytest.raises(TablekinError, match="never kept"):
        detected({"users": {"id": [1, 2], "api_token": ["abc", "def"]}}, {"users": {"public": "api_token"}})


def application():
    days = [datetime(2024, 1, 1) + timedelta(days=9 * each) for each in range(4)]
    return {
        "users": {"id": range(60), "email": [f"u{n}@acme.io" for n in range(60)], "plan_id": [0, 1] * 30},
        "plans": {"id": [0, 1], "code": ["free", "pro"], "cents": [0, 900], "limits": ['{"seats": 1}', '{"seats": 9}']},
        "trackers": {"id": [0, 1], "name": ["Bug", "Idea"], "position": [1, 2]},
        "plans_trackers": {"plan_id": [0, 1, 1], "tracker_id": [0, 0, 1]},
        "studios": {"id": range(4), "name": ["Acme", "Bolt", "Crux", "Dyne"], "created_at": days},
        "tickets": {
            "id": range(120),
            "user_id": [*range(60)] * 2,
            "tracker_id": [0, 1] * 60,
            "studio_id": [*range(4)] * 30,
        },
        "user_settings": {"id": [1, 2], "user_id": [3, 4], "name": ["theme", "zone"], "value": ["dark", "UTC"]},
        "user_permissions": {"user_id": [3, 4], "plan_id": [0, 1]},
        "sessions": {"id": ["k3j4h5g6f7d8", "a1s2d3f4g5h6"], "data": ["BAh7CUkiD3Nl", "BAh7CEkiDHVz"]},
    }


def test_an_application_s_reference_data_is_copied_and_nothing_about_its_users():
    def copied(tables):
        return {name: table.made_up_in_copy for name, table in detected(tables).items() if not table.synthesize}

    assert copied(application() | MIGRATIONS) == {"plans": [], "trackers": [], "plans_trackers": [], "migrations": []}
    assert list(copied(application())) == ["plans"]
    assert not copied({"migrations": {"id": [1, 2], "species": ["tern", "stork"]}})
