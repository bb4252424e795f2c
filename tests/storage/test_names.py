import pytest

from tablekin.storage.names import fit_names


@pytest.mark.parametrize(("unit", "fitted"), [("bytes", "Я"), ("utf-16", "Я🙂x"), ("characters", "Я🙂xy")])
def test_a_limit_counts_in_its_own_unit(unit, fitted):
    assert fit_names(["Я🙂xyz"], longest=4, folds_case=True, unit=unit) == {"Я🙂xyz": fitted}


def test_numbered_names_keep_the_limit():
    fitted = fit_names(["Заказы ж", "Заказы я"], longest=6, folds_case=True, unit="characters")
    assert list(fitted.values()) == ["Заказы", "Зака_2"]


def test_a_cut_leaves_no_barred_ending():
    assert fit_names(["abc's"], longest=4, folds_case=True, barred="'$") == {"abc's": "abc_"}
