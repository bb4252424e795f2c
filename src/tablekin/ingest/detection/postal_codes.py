"""Finds the postal codes that are districts, as so many subjects share each. A column costs a join and a grouping."""

from tablekin.ingest.detection.personal import POSTAL_CODE, personal_data
from tablekin.ingest.detection.state import DetectionState
from tablekin.ingest.subjects import subject_rows
from tablekin.kinds import Kind
from tablekin.privacy import Statistics
from tablekin.tables.keys import key_numbers

CROWD, NEARLY_ALL = 20, 0.8  # subjects with one code, and the share of the rows that have such a code


def find_districts(state: DetectionState, table: str) -> None:
    """They are learned as a city is."""
    if not state.tables[table].synthesize:
        return
    keys = state.schema.identifying_columns(table) | state.linked(table)
    for header, column in state.columns[table].items():
        is_open = state.kind(column) == Kind.PII and not state.declared_kind(column) and header not in keys
        may_be_shared = is_open and 0 < column.distinct_ratio <= 1 - NEARLY_ALL
        if may_be_shared and personal_data(state, column).what == POSTAL_CODE:
            codes, subjects = key_numbers([column.values]), subject_rows(state.schema, state.data, table)
            codes, subjects = codes[codes >= 0], subjects[codes >= 0]
            if Statistics(codes, subjects, CROWD).is_common(codes.max() + 1)[codes].mean() >= NEARLY_ALL:
                state.set_kind(column, Kind.CATEGORICAL, "postal codes that many subjects share")
