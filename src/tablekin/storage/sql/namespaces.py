"""Tables in several schemas. One outside the home schema is named `schema.table`."""

from collections.abc import Collection, Iterable

from tablekin.errors import TablekinError

Place = tuple[str, str]  # a schema, and a table in it


class Namespaces:
    """A map between names and places. A dot alone does not tell the schema, as a table's own name may have one."""

    def __init__(self, home: str, is_home_named: bool = False) -> None:
        self.home, self._is_home_named = home, is_home_named
        self._places: dict[str, Place] = {}
        self._names: dict[Place, str] = {}

    def name(self, schema: str, table: str) -> str:
        is_bare = schema == self.home and not self._is_home_named
        return self._names.get((schema, table), table if is_bare else f"{schema}.{table}")

    def place(self, name: str) -> Place:
        return self._places.get(name, (self.home, name))

    def namespace(self, name: str) -> str | None:
        schema, table = self.place(name)
        return None if table == name else schema

    def add(self, name: str, place: Place) -> str:
        if self._places.setdefault(name, place) != place or self._names.setdefault(place, name) != name:
            raise TablekinError(f"Two tables would both be {name!r}. Rename one, or leave its schema out.")
        return name

    def add_all(self, places: Iterable[Place]) -> list[str]:
        return [self.add(self.name(*place), place) for place in places]


def split_schema(name: str, schemas: Collection[str]) -> tuple[str | None, str]:
    """The one of the `schemas` that a name starts with, and the rest."""
    starts = [each for each in schemas if name.startswith(f"{each}.") and name != f"{each}."]
    schema = max(starts, key=len, default=None)
    return schema, name if schema is None else name[len(schema) + 1 :]
