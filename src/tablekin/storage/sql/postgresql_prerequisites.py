"""The schemas, extensions, collations, types and sequences that a write makes for its PostgreSQL tables."""

from tablekin.storage.sql.backend import Backend
from tablekin.storage.sql.definition import Definition
from tablekin.storage.sql.lexer import dotted_name, tokenize

# Extensions that only bring types, but that the server does not mark as safe for any user to install.
TYPE_EXTENSIONS = ("postgis", "postgis_raster", "vector", "earthdistance", "bloom", "ip4r", "semver", "h3")
IS_TRUSTED = "SELECT 1 FROM pg_available_extension_versions WHERE name = %s AND trusted"


class Prerequisites:
    """The objects that one write has made. Only those that a table uses stay, so a model can add nothing else."""

    def __init__(self, database: Backend) -> None:
        self._database = database
        self._tried: set[str] = set()
        self._made: list[str] = []  # each as in DROP
        self._owners: dict[str, str] = {}  # the column of each sequence that has one
        self._old_sequences = {row[0] for row in database.run("SELECT seqrelid FROM pg_sequence")}

    def make_schema(self, name: str) -> None:
        database = self._database
        if not database.run("SELECT 1 FROM pg_namespace WHERE nspname = %s", [name]):
            self._made += [f"SCHEMA {database.quote(name)}"] * database.attempt(f"CREATE SCHEMA {database.quote(name)}")

    def make(self, definition: Definition) -> bool:
        """Whether anything was made. What fails may exist already; if it does not, making the table finds out."""
        waiting, count = [each for each in definition.prerequisites if each not in self._tried], len(self._made)
        self._tried.update(waiting)
        while len(waiting) > len(waiting := [each for each in waiting if not self._make(each)]):
            pass  # one may need another that comes after it
        for column in definition.columns:
            if column.sequence and column.owns_sequence:
                owner = f"{self._database.table(definition.name)}.{self._database.quote(column.name)}"
                self._owners[column.sequence] = owner
        return len(self._made) > count

    def _make(self, statement: str) -> bool:
        database, tokens = self._database, tokenize(statement, "postgresql")
        kind, name = tokens[1].keyword, dotted_name(tokens[2:])
        if kind == "EXTENSION" and not self._is_safe(name[0].name):
            return False
        if not database.is_harmless(statement[name[-1].end :]):
            return False
        for schema in tokens[4:] if kind == "EXTENSION" else name[:-1]:
            self.make_schema(schema.name)
        if made := database.attempt(statement):
            self._made.append(f"{kind} {statement[name[0].start : name[-1].end]}")
        return made

    def _is_safe(self, extension: str) -> bool:
        return extension in TYPE_EXTENSIONS or bool(self._database.run(IS_TRUSTED, [extension]))

    def is_new(self, sequence: str) -> bool:
        ((oid,),) = self._database.run("SELECT to_regclass(%s)::oid", [sequence])
        return oid is not None and oid not in self._old_sequences

    def settle(self) -> None:
        """Removes what no table uses, and gives sequences to their columns."""
        database = self._database
        for made in reversed(self._made):
            database.attempt(f"DROP {made}")
        for sequence, owner in self._owners.items():
            if self.is_new(sequence):
                ((name,),) = database.run("SELECT %s::regclass::text", [sequence])
                database.attempt(f"ALTER SEQUENCE {name} OWNED BY {owner}")
