"""A script for the `mysql` and `mariadb` programs."""

from collections.abc import Sequence
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.sql import mysql_catalog
from tablekin.storage.sql.definition import Definition
from tablekin.storage.sql.mysql import SESSION, SQL_MODE, MySQL
from tablekin.storage.sql.mysql_values import Geometry, MySQLValues
from tablekin.storage.sql.objects import SqlObject
from tablekin.storage.sql.scripts import Script


class MySQLScript(Script, MySQL):
    """MySQL's statements, in the form that MariaDB takes too."""

    opening = ("SET NAMES utf8mb4", SESSION, "/*M! SET check_constraint_checks = 0 */", "SET autocommit = 0")
    closing = ("COMMIT", "SET autocommit = 1, foreign_key_checks = 1", "/*M! SET check_constraint_checks = 1 */")
    table_options = " DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"

    def __init__(self, file: TextIO) -> None:
        super().__init__(file)
        self._made, self._lifted = [], []
        self._sequences: dict[str, int] = {}

    def _nearest_collation(self, name: str) -> str:
        return name

    def _create(self, definition: Definition) -> None:
        MySQL.create(self, definition)

    def provide(self, definition: Definition, table: pa.Table) -> None:
        for column in definition.columns:
            if sequence := mysql_catalog.sequence_of(column):
                self.run(f"CREATE SEQUENCE IF NOT EXISTS {self.quote(sequence)}")

    def load(self, definition: Definition, table: pa.Table) -> None:
        MySQLValues.load(self, definition, table)
        for column in definition.columns:
            if (sequence := mysql_catalog.sequence_of(column)) and pa.types.is_integer(table[column.name].type):
                largest = pc.max(table[column.name]).as_py() or 0
                self._sequences[sequence] = max(largest, self._sequences.get(sequence, 0))

    def finish(self, created: Sequence[Definition], filled: Sequence[Definition]) -> None:
        for sequence, largest in self._sequences.items():
            self.run(f"DO SETVAL({self.quote(sequence)}, {largest})")

    def make(self, each: SqlObject, statement: str) -> bool:
        if each.kind == "view":
            return super().make(each, statement)
        end = ";;"
        while end in statement:
            end += "$"
        self.file.write(f"SET sql_mode = {self.literal(each.mode or '')};\n")
        self.file.write(f"DELIMITER {end}\n{statement}\n{end}\nDELIMITER ;\nSET sql_mode = '{SQL_MODE}';\n")
        return True

    def written(self, value: object) -> str:
        return self.geometry(value) if isinstance(value, Geometry) else super().written(value)

    @property
    def _axis_order(self) -> str:  # type: ignore[override]
        return " /*!80001 , 'axis-order=long-lat' */"
