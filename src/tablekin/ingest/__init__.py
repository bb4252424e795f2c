"""A source's schema: read, completed by detection, verified against the data and printed."""

from tablekin.ingest.preparation import prepare
from tablekin.ingest.profile import Profile
from tablekin.ingest.schema_file.reading import read_schema
from tablekin.ingest.schema_file.writing import schema_yaml
from tablekin.ingest.selection.rows import select_holdout
from tablekin.ingest.settings import IngestSettings, select_tables
from tablekin.ingest.subjects import subject_rows, without_hashed_keys

__all__ = [
    "IngestSettings",
    "Profile",
    "prepare",
    "read_schema",
    "schema_yaml",
    "select_holdout",
    "select_tables",
    "subject_rows",
    "without_hashed_keys",
]
