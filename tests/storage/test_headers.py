import openpyxl
import pytest
from storage_steps import contents, load, save

from tablekin.errors import TablekinError

FIRST = ["Ada", "Sam", "Mei", "Omar", "Ines", "Kofi", "Lena", "Raj", "Yuki", "Noor"]
LAST = ["Okafor", "Lee", "Novak", "Silva", "Haddad", "Berg"]
COLUMNS = {
    "id": lambda row: str(row + 1),
    "Patient": lambda row: f"{FIRST[row % 10]} {LAST[row // 10]}",
    "E-Mail": lambda row: f"{FIRST[row % 10]}.{LAST[row // 10]}@real.test".lower(),
    "illness": lambda row: ["flu", "asthma"][row % 2] if row else "HIV",
    "Blutgruppe": lambda row: ["A", "B", "AB"][row % 3],
    "Wohnort": lambda row: ["Oslo", "Lima", "Pune"][row % 3],
    "seen": lambda row: f"{row % 28 + 1} Jun 2023",
    "BMI": lambda row: f"{20 + row % 9}.5" if row else "NA",
    "tel": lambda row: f"+44 20 7946 {row:04}",
    "remark": lambda row: "" if row < 5 else "called",
}
TABLES = [
    ["id"],
    ["E-Mail"],
    ["Patient", "E-Mail", "illness"],
    ["id", "Patient", "illness"],
    ["Patient", "Wohnort"],
    ["Blutgruppe", "Wohnort"],
    ["Patient", "tel"],
    ["seen", "BMI"],
    ["E-Mail", "remark"],
    list(COLUMNS),
]


def grid(names):
    return [[COLUMNS[name](row) for name in names] for row in range(60)]


def write(path, rows):
    if path.suffix == ".csv":
        path.write_text("".join(",".join(row) + "\n" for row in rows))
        return path
    book = openpyxl.Workbook()
    book.active.title = path.stem
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("names", TABLES, ids=" ".join)
def test_a_header_is_told_from_a_first_row(tmp_path, caplog, names, suffix):
    named = load(write(tmp_path / f"t{suffix}", [names, *grid(names)]))["t"]
    assert (named.column_names, len(named), caplog.text) == (names, 60, "")
    bare = load(write(tmp_path / f"t{suffix}", grid(names)))["t"]
    assert bare.column_names == [f"column_{number + 1}" for number in range(len(names))]
    assert bare.columns == named.columns
    assert "no header" in caplog.text


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_table_without_a_header_comes_back_without_one(tmp_path, suffix):
    rows = grid(["Patient", "E-Mail"])
    tables = load(write(tmp_path / f"t{suffix}", rows))
    assert save(tables, tmp_path / "out.csv").read_text().splitlines() == list(map(",".join, rows))
    assert list(openpyxl.load_workbook(save(tables, tmp_path / "out.xlsx")).active.values) == list(map(tuple, rows))


@pytest.mark.parametrize(
    "names",
    [["0", "1", "2"], ["1990", "2000", "2020"], ["depth", "10", "20"], ["", "2023-01", "total"], ["V1", "V2", "V3"]],
    ids=" ".join,
)
def test_names_may_be_numbers(tmp_path, names):
    rows = [[str(row * step % 97) for step in (31, 7, 59)] for row in range(1, 50)]
    assert len(load(write(tmp_path / "t.csv", [names, *rows]))["t"]) == len(rows)


def test_titles_are_told_from_first_rows_with_gaps(tmp_path):
    rows = grid(["id", "Patient", "E-Mail"])
    assert len(load(write(tmp_path / "t.csv", [["Ward list"], [], *rows]))["t"]) == 60
    rows = grid(["E-Mail", "Patient", "Wohnort"])
    assert len(load(write(tmp_path / "t.csv", [["solo@real.test", "", ""], *rows]))["t"]) == 61


def test_decimal_commas_are_no_delimiters_for_want_of_a_header(tmp_path):
    (tmp_path / "t.csv").write_text("1,5;2,5\n3,5;0,25\n")
    assert contents(load(tmp_path)) == {"t": {"column_1": [1.5, 3.5], "column_2": [2.5, 0.25]}}


def test_doubt_is_refused_without_a_value_and_settled_by_table(tmp_path):
    write(tmp_path / "a.csv", [[name] for name in FIRST])
    write(tmp_path / "b.csv", [["Tribe"], *([name] for name in LAST + FIRST)])
    with pytest.raises(TablekinError, match=r"Table 'a'.*read\.header_row") as error:
        load(tmp_path)
    assert "Ada" not in str(error.value)
    assert contents(load(tmp_path, header_row={"a": 0, "b": 1})) == {
        "a": {"column_1": FIRST},
        "b": {"Tribe": LAST + FIRST},
    }


def test_without_a_header_an_empty_column_keeps_its_place(tmp_path):
    source = write(tmp_path / "t.csv", [[number, "", mail, ""] for number, mail in grid(["id", "E-Mail"])])
    assert save(load(source), tmp_path / "out.csv").read_text() == source.read_text()
