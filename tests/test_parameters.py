from pathlib import Path

import pytest
import yaml

from tablekin import TablekinError, parameters


def test_later_layers_win_and_dotted_keys_merge_into_blocks():
    resolved = parameters.resolve({"seed": 1, "runner": {"workers": 3}}, {"seed": 2, "runner.executor": "isolated"})
    assert (resolved.seed, resolved.runner.workers, resolved.runner.executor) == (2, 3, "isolated")


def test_a_table_name_with_a_dot_stays_whole():
    assert parameters.resolve({"sampling.rows": {"sales.2024": 5}}).sampling.rows == {"sales.2024": 5}


@pytest.mark.parametrize(
    ("given", "nearest"),
    [
        ("sed", "seed"),
        ("effort", "training.effort"),
        ("training.efort", "training.effort"),
        ("trainig.effort", "training"),
    ],
)
def test_a_misspelt_name_gets_the_nearest(given, nearest):
    with pytest.raises(TablekinError, match=f"Did you mean '{nearest}'"):
        parameters.resolve({given: 1})


def test_a_bad_value_is_named_but_not_shown():
    with pytest.raises(TablekinError, match=r"training\.effort.*draft") as caught:
        parameters.resolve({"training.effort": "hunter2"})
    assert "hunter2" not in str(caught.value)


def test_assignments_split_only_before_another_key():
    parsed = parameters.parse_assignments("seed=1,read.decimal_mark=,,read.missing_values=[a, b],privacy.locale=no")
    assert parsed == {"seed": 1, "read.decimal_mark": ",", "read.missing_values": ["a", "b"], "privacy.locale": "no"}


def test_assignments_come_from_a_file(tmp_path):
    (tmp_path / "p.yml").write_text("seed: 4\noverwrite: true\nsampling: {scale: 0.5}\nworkspace: null\n")
    resolved = parameters.resolve(parameters.parse_assignments(str(tmp_path / "p.yml")))
    assert (resolved.seed, resolved.overwrite, resolved.sampling.scale, resolved.workspace) == (4, True, 0.5, None)


@pytest.mark.parametrize("path", ["2024.10", "2024_01", "010"])
def test_a_path_of_digits_stays_as_it_was_typed(path):
    assert parameters.resolve(parameters.parse_assignments(f"source={path}")).source == path
    with pytest.raises(TablekinError, match=r"'workspace' takes a path.*\./2024\.10"):
        parameters.resolve(yaml.safe_load(f"workspace: {path}"))


def test_passwords_are_in_no_dump():
    resolved = parameters.resolve(dict.fromkeys(["source", "output", "holdout"], "postgresql://ann:hunter2@db/shop"))
    assert "hunter2" not in repr(resolved) + resolved.model_dump_json() + repr(resolved.given)


def test_the_manual_names_every_block():
    manual = (Path(__file__).parents[1] / "docs" / "pipelines.md").read_text()
    assert [name for name in parameters.names() if "." not in name and f"`{name}" not in manual] == []


def test_one_layer_may_complete_another():
    layers = [{"sampling.weights.t.by": "vip"}, {"sampling.weights.t.shares.Y": 0.5}]
    resolved = parameters.resolve(*(parameters.usable("sample", layer) for layer in layers))
    assert resolved.sampling.weights["t"].shares == {"Y": 0.5}
