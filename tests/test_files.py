import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tablekin.atomic_write import staged
from tablekin.storage.files.exact_parquet import read_parquet


def test_a_failed_write_leaves_the_old_folder_and_nothing_else(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "old").touch()
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "out") as draft:
        draft.mkdir()
        raise KeyboardInterrupt
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["old", "out"]
    with staged(tmp_path / "out") as draft:
        draft.mkdir()
        (draft / "new").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new", "out"]


def test_a_folder_keeps_its_entries_if_a_new_one_cannot_move_in(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "b" / "theirs").mkdir(parents=True)
    with pytest.raises(OSError), staged(tmp_path, replacing=[tmp_path / "a"]) as draft:
        draft.mkdir()
        (draft / "a").write_text("new")
        (draft / "b").write_text("new")
    assert (tmp_path / "a").read_text() == "old"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "b", "theirs"]


def test_parquet_gives_back_the_same_types_and_metadata(tmp_path):
    types = [pa.timestamp("s", "Europe/Oslo"), pa.time32("s"), pa.date64(), pa.duration("s"), pa.uint32()]
    columns = {str(kind): pa.array([0, None], kind) for kind in types}
    columns["codes"] = pa.array([7, 7]).dictionary_encode().cast(pa.dictionary(pa.int8(), pa.int64()))
    table = pa.table(columns, metadata={"written": "by hand"})
    table = table.append_column(pa.field("marked", pa.string(), False, {"width": "2"}), [["a", "b"]])
    pq.write_table(table, tmp_path / "t.parquet")
    assert read_parquet(tmp_path / "t.parquet").equals(table, check_metadata=True)
