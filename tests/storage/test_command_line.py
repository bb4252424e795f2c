"""The command line on a real server."""

from urllib.parse import urlsplit


def test_a_servers_password_is_used_and_kept_nowhere(
    postgresql_server, shop_model, tablekin_command, tmp_path, monkeypatch
):
    base, admin = postgresql_server
    password = urlsplit(base).password
    for database in ("command_real", "command_fake"):
        admin.execute(f"CREATE DATABASE {database}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TABLEKIN_OUTPUT_PASSWORD", password)
    real, fake = f"{base}/command_real", f"{base.replace(f':{password}', '')}/command_fake"
    quick = ("--params", "training.steps=5", "--workspace", "work")

    results = [
        tablekin_command("sample", shop_model, "--output", real),
        tablekin_command("run", real, "--output", fake, "--report", "report.html", *quick),
        tablekin_command("fit", real, "--model", "model", *quick),
        tablekin_command("run", real, "--output", fake.replace("_fake", "_real"), "--overwrite", status=2),
        tablekin_command("inspect", real.replace(password, f"{password}-mistyped"), status=2),
    ]
    assert "rows in 3 tables" in results[1].stdout
    assert "could replace the source" in results[3].stderr
    assert not any(password in result.output for result in results)
    assert not any(password.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
