"""The findings on validity."""

from collections.abc import Iterator

from tablekin.evaluation.report.wording import counted
from tablekin.evaluation.scores import Area, ExampleRows, Fault, Level, Scores
from tablekin.evaluation.verdict.findings import Ranked, found, place

FAULTS: dict[str, tuple[Level, str]] = {
    "missing table": ("fail", "The table is missing."),
    "empty table": ("fail", "The table is empty, and the real one is not."),
    "extra table": ("remark", "The real data has no such table."),
    "missing column": ("fail", "Missing from the synthetic table."),
    "extra column": ("remark", "Not in the real table."),
    "column order": ("remark", "The columns are in another order."),
    "type": ("fail", "The type is {detail}."),
    "type width": ("remark", "The type is {detail}."),
    "missing values": ("fail", "Missing in {rows}, and never in the real data."),
    "primary key": ("fail", "The primary key repeats in {rows}."),
    "unique": ("fail", "A unique key repeats in {rows}."),
    "foreign key": ("fail", "The foreign key matches nothing in {detail} in {rows}."),
    "distinct": ("fail", "Columns that must differ are equal in {rows}."),
    "rule": ("fail", "The rule {detail} is broken in {rows}."),
    "unchecked rule": ("remark", "The rule {detail} was not checked."),
}


def fault_level(fault: Fault) -> Level:
    return "remark" if fault.by_chance else FAULTS[fault.kind][0]


def findings(scores: Scores) -> Iterator[Ranked]:
    sizes = {table.name: table.synthetic_rows for table in scores.tables}
    for fault in scores.faults:
        area: Area = "validity"
        problem = FAULTS[fault.kind][1].format(detail=fault.detail, rows=counted(fault.rows, "row"))
        advice = "Generate the data again from the same source and schema file, and check any step that converts it."
        if fault.kind == "unchecked rule":
            advice = "Check it with a query on the output."
        elif fault.kind == "empty table":  # which still loads in the real one's place
            area, advice = "fidelity", "Sample more rows, with `--scale` or `--rows`."
        size = fault.rows / sizes[fault.table] if fault.rows else 1
        where, examples = place(fault.table, fault.columns), ExampleRows(table=fault.table, rows=fault.examples)
        yield found(
            fault.kind, size, area, fault_level(fault), where, problem, advice, examples if fault.examples else None
        )
