import datetime as dt

import openpyxl
import pyarrow as pa
import pytest
from storage_steps import contents, load, save

from tablekin.errors import TablekinError


def workbook(path, rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.create_sheet("Empty")
    book.create_sheet("About", 0).append(["Exported from the till"])
    book.save(path)
    return path


def test_a_sheet_is_read_as_it_is_shown(tmp_path):
    def lay_out(sheet):
        sheet["C4"].number_format = "00000"
        sheet.merge_cells("B4:B5")

    rows = [
        ["Sales"],
        [],
        [None, "region", "zip", "day", "amount"],
        [None, " North ", 501, dt.date(2023, 6, 23), 1.5],
        [None, None, "10115", "2023-01-02", "n/a"],
        [],
        [None, "South", "75001", None, "#DIV/0!"],
    ]
    assert contents(load(workbook(tmp_path / "t.xlsx", rows, lay_out))) == {
        "Sheet": {
            "region": ["North", "North", "South"],
            "zip": ["00501", "10115", "75001"],
            "day": [dt.date(2023, 6, 23), dt.date(2023, 1, 2), None],
            "amount": [1.5, None, None],
        }
    }


def test_values_survive_a_workbook(tmp_path):
    table = pa.table(
        {
            "=name": ["=1+1", "#N/A", "a\x01b", "_x0041_"],
            "big": [2**60 + 1, 1, None, 2],
            "old": [dt.date(1555, 1, 1), dt.date(9999, 12, 31), None, None],
            "when": [dt.datetime(2023, 6, 23, 10, 5), dt.datetime(2023, 1, 2), None, None],
            "zoned": [dt.datetime(2023, 6, 23, tzinfo=dt.UTC), None, None, None],
            "time": [dt.time(9, 5), None, None, None],
            "span": [dt.timedelta(hours=36), None, None, None],
            "ok": [True, False, None, None],
        }
    )
    path = save({"t": table}, tmp_path / "t.xlsx")
    assert contents(load(path)) == {"t": table.to_pydict()}
    assert {cell.data_type for cell in openpyxl.load_workbook(path)["t"]["A"]} == {"s"}


def test_sheet_names_are_made_to_fit(tmp_path, caplog):
    titles = {"a/b": "a_b", "T": "T", "t": "t_2", "x" * 40: "x" * 31, "history": "history_2", "я" * 31: "я" * 31}
    titles |= {"🙂" * 16: "🙂" * 15, "y" * 30 + "'s": "y" * 30 + "_"}
    path = save(dict.fromkeys(titles, pa.table({"x": [1]})), tmp_path / "t.xlsx")
    assert openpyxl.load_workbook(path).sheetnames == list(titles.values())
    assert list(load(path)) == list(titles)
    assert "'a/b'" in caplog.text


def test_sheets_of_two_workbooks_never_hide_each_other(tmp_path):
    table = pa.table({"x": [1]})
    save({"a": table, "b": table}, tmp_path / "shop.xlsx")
    save({"c": table}, tmp_path / "shop.a.xlsx")
    with pytest.raises(TablekinError, match=r"both be the table 'shop\.a'"):
        load(tmp_path)


def test_formulas_without_results_are_refused(tmp_path):
    with pytest.raises(TablekinError, match="never calculated"):
        load(workbook(tmp_path / "t.xlsx", [["a", "b"], [1, "=A2*2"]]))


def test_text_too_long_for_a_cell_is_refused_not_cut(tmp_path):
    with pytest.raises(TablekinError, match="column 'x'"):
        save({"t": pa.table({"x": ["x" * 40_000]})}, tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_numbers_and_dates_are_shown_as_in_the_source_and_fit_their_columns(tmp_path):
    formats = ['"$"#,##0.00', "0%", "dd/mm/yyyy", "General"]

    def lay_out(sheet):
        for row in sheet["B2:E3"]:
            for cell, shown in zip(row, formats, strict=True):
                cell.number_format = shown

    rows = [[None, "pay", "share", "day", "n"], *[[None, 79192.22 + n, 0.8, dt.date(2023, 6, n), n] for n in (1, 2)]]
    tables = load(workbook(tmp_path / "t.xlsx", rows, lay_out))
    sheet = openpyxl.load_workbook(save(tables, tmp_path / "out.xlsx")).active
    assert [cell.number_format for cell in sheet[2]] == formats
    assert sheet.column_dimensions["A"].width > len("$79,193.22")
    assert contents(load(tmp_path / "out.xlsx")) == contents(tables)
