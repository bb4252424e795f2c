"""Random databases as migrations leave them, as the statements that make them on PostgreSQL or MariaDB."""

from dataclasses import dataclass, field

import numpy as np

NAMES = ["users", "orders", "items", "Events", "order", "tags", "notes", "user roles"]
LABELS = ["new", "paid", "sent", "lost"]


@dataclass
class Link:
    column: str
    parent: "Table"


@dataclass
class Table:
    schema: str | None
    name: str
    size: int
    key: list = field(default_factory=list)  # the values of its `id`, as SQL; empty if no other table may refer to it
    key_type: str = ""
    key_column: str = "id"
    links: list[Link] = field(default_factory=list)
    is_plain: bool = True  # no part of a partitioning or an inheritance

    def __str__(self):
        return f'"{self.schema}"."{self.name}"' if self.schema else f'"{self.name}"'


class History:
    """`statements` make the database, and `tables` say what it then holds."""

    def __init__(self, dialect, seed):
        self.rng, self.is_postgresql = np.random.default_rng(seed), dialect == "postgresql"
        self.statements, self.tables, self.unvalidated, self.numbers = [], [], [], iter(range(10**6))
        self.schemas = (
            self.pick([["public"], ["public", "crm"], ["app"], ["app", "Sales"]]) if self.is_postgresql else [None]
        )
        if self.is_postgresql:
            self.do(*(f'CREATE SCHEMA IF NOT EXISTS "{schema}"' for schema in self.schemas), "CREATE EXTENSION citext")
            self.do("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
            self.do(f"""CREATE TYPE "{self.schemas[-1]}".state AS ENUM ({", ".join(map(repr, LABELS))})""")
            self.do(f'CREATE DOMAIN "{self.schemas[0]}".amount AS numeric(8,2) CHECK (VALUE >= 0)')
        for _ in range(self.rng.integers(2, 6)):
            self.add_table()
        for _ in range(self.rng.integers(2, 9)):
            self.pick(self.migrations())(self.pick(self.tables))
        # Last, as no row that breaks one can be updated.
        self.do(*(f"ALTER TABLE {table} ADD CHECK (qty < {limit}) NOT VALID" for table, limit in self.unvalidated))

    def do(self, *statements):
        self.statements += statements

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def fresh(self, stem):
        return f"{stem}_{next(self.numbers)}"

    def free_name(self, schema):
        taken = {table.name for table in self.tables if table.schema == schema}
        return name if (name := self.pick(NAMES)) not in taken else self.fresh(name)

    def add_table(self):
        table = Table(schema := self.pick(self.schemas), self.free_name(schema), self.pick([0, 3, 25, 60, 60, 120]))
        shape = self.pick(["plain"] * 4 + ["partitioned", "inherited" if self.is_postgresql else "MyISAM"])
        table.is_plain = shape == "plain"
        key_type, counter, keys = self.key(table.size)
        columns = {
            "id": (f"{key_type} {counter if table.is_plain else ''}", keys),
            **self.measures(table.size, table.is_plain),
        }
        constraints = ["PRIMARY KEY (id, year)" if shape == "partitioned" else "PRIMARY KEY (id)"]
        parents = [each for each in self.tables if each.key and self.chance(0.5)][:2]
        for parent in parents if table.is_plain or (self.is_postgresql and shape == "partitioned") else ():
            table.links.append(Link(self.fresh("ref"), parent))
            columns[table.links[-1].column] = parent.key_type, self.references(parent, table.size)
        links = [f"FOREIGN KEY ({link.column}) REFERENCES {link.parent} (id)" for link in table.links]
        on_partitions = shape == "partitioned" and self.chance(0.5)
        body = ", ".join(
            [*(f"{name} {kind}" for name, (kind, _) in columns.items()), *constraints, *links * (not on_partitions)]
        )
        self.do(f"CREATE TABLE {table} ({body}) {self.storage(shape)}")
        if self.is_postgresql and shape == "partitioned":
            for bounds in ("FROM (2000) TO (2022)", "FROM (2022) TO (2025)"):
                own = f"({', '.join(links)})" if on_partitions and links else ""
                self.do(f"CREATE TABLE {self.fresh('part')} PARTITION OF {table} {own} FOR VALUES {bounds}")
        self.tables.append(holder := table)
        if shape == "inherited":
            self.tables.append(holder := Table(self.pick(self.schemas), self.fresh("heir"), table.size, is_plain=False))
            self.do(f"CREATE TABLE {holder} (extra int DEFAULT 1) INHERITS ({table})")
            table.size = 0
        if holder.size:
            rows = ", ".join(
                f"({', '.join(row)})" for row in zip(*(values for _, values in columns.values()), strict=True)
            )
            self.do(f"INSERT INTO {holder} ({', '.join(columns)}) VALUES {rows}")
        if table.is_plain:
            table.key, table.key_type = keys, key_type

    def storage(self, shape):
        if self.is_postgresql:
            return "PARTITION BY RANGE (year)" * (shape == "partitioned")
        partitions = (
            "PARTITION BY RANGE (year) (PARTITION a VALUES LESS THAN (2022), PARTITION b VALUES LESS THAN (2025))"
        )
        charset = self.pick(["utf8mb4", "utf8mb3", "latin1"])
        return f"CHARSET={charset} " + {"partitioned": partitions, "MyISAM": "ENGINE=MyISAM"}.get(shape, "")

    def key(self, size):
        """A key's type, the clause that makes it count up, and its values."""
        if self.chance(0.55):
            counter = "GENERATED BY DEFAULT AS IDENTITY" if self.is_postgresql else "AUTO_INCREMENT"
            return (
                self.pick(["int", "bigint"]),
                counter * self.chance(0.7),
                list(map(str, np.cumsum(self.rng.integers(1, 4, size)))),
            )
        collations = ["utf8mb4_general_ci", "utf8mb4_unicode_ci", "latin1_swedish_ci", "utf8mb4_bin"]
        kinds = (
            ["citext", "text COLLATE loose", 'varchar(9) COLLATE "C"']
            if self.is_postgresql
            else [f"varchar(9) COLLATE {each}" for each in collations]
        )
        letters = self.rng.choice(26**3, size, replace=False)[:, None] // [1, 26, 676] % 26
        codes = ["".join(chr(self.pick([65, 97]) + letter) for letter in code) for code in letters]
        return self.pick(kinds), "", list(map(repr, codes))

    def references(self, parent, size):
        ignores_case = any(word in parent.key_type for word in ("ci", "loose"))
        nulls = self.pick([0, 0, 0.3])
        values = [self.pick(parent.key) for _ in range(size)]
        return [
            "NULL" if self.chance(nulls) else each.swapcase() if ignores_case and self.chance(0.3) else each
            for each in values
        ]

    def measures(self, size, may_be_unique):
        state = f'"{self.schemas[-1]}".state' if self.is_postgresql else f"ENUM({', '.join(map(repr, LABELS))})"
        amount = f'"{self.schemas[0]}".amount' if self.is_postgresql else "decimal(8,2)"
        optional = {
            "state": (f"{state} DEFAULT 'new'", [repr(self.pick(LABELS)) for _ in range(size)]),
            "price": (amount, [f"{self.rng.gamma(2, 20):.2f}" for _ in range(size)]),
            "email": (
                "varchar(40)" + " UNIQUE" * may_be_unique,
                [f"'person{row}@mail.example'" for row in range(size)],
            ),
            "born": (
                "date",
                [f"'{self.rng.integers(1950, 2010)}-0{self.rng.integers(1, 10)}-15'" for _ in range(size)],
            ),
        }
        return {
            "year": ("int NOT NULL", list(map(str, self.rng.integers(2019, 2025, size)))),
            "qty": ("int NOT NULL CHECK (qty >= 0)", list(map(str, self.rng.integers(0, 30, size)))),
            **{name: column for name, column in optional.items() if self.chance(0.5)},
        }

    def migrations(self):
        shared = [
            self.drop_column,
            self.rename_key,
            self.rename_link,
            self.rename_table,
            self.add_formula,
            self.add_index,
        ]
        return [*shared, self.add_orphans, *[self.move_table, self.add_unvalidated_check] * self.is_postgresql]

    def drop_column(self, table):
        old = self.fresh("old")
        self.do(f"ALTER TABLE {table} ADD {old} int DEFAULT 1 CHECK ({old} > 0)")
        self.do(
            f"ALTER TABLE {table} ADD {self.fresh('flag')} boolean DEFAULT false", f"ALTER TABLE {table} DROP {old}"
        )

    def rename_key(self, table):
        if table.is_plain:
            self.do(f'ALTER TABLE {table} RENAME COLUMN "{table.key_column}" TO "{(new := self.fresh("Key"))}"')
            table.key_column = new

    def rename_link(self, table):
        for link in table.links[:1]:
            self.do(f"ALTER TABLE {table} RENAME COLUMN {link.column} TO {(new := self.fresh('moved'))}")
            link.column = new

    def rename_table(self, table):
        self.do(f'ALTER TABLE {table} RENAME TO "{(new := self.free_name(table.schema))}"')
        table.name = new

    def move_table(self, table):
        self.do(f'CREATE SCHEMA "{(schema := self.fresh("attic"))}"', f'ALTER TABLE {table} SET SCHEMA "{schema}"')
        table.schema = schema

    def add_formula(self, table):
        self.do(f"ALTER TABLE {table} ADD {self.fresh('twice')} int GENERATED ALWAYS AS (qty * 2) STORED")

    def add_index(self, table):
        partial = " WHERE qty > 5" * (self.is_postgresql and self.chance(0.5))
        self.do(f"CREATE INDEX {self.fresh('by_year')} ON {table} (year, qty){partial}")

    def add_unvalidated_check(self, table):
        self.unvalidated.append((table, self.pick([20, 99])))

    def add_orphans(self, table):
        """A foreign key that came after its rows, of which some refer to parents that are gone."""
        parents = [each for each in self.tables[: self.tables.index(table)] if each.key and "int" in each.key_type]
        if not (parents and table.is_plain):
            return
        table.links.append(link := Link(self.fresh("late"), parent := self.pick(parents)))
        add = f'ALTER TABLE {table} ADD FOREIGN KEY ({link.column}) REFERENCES {parent} ("{parent.key_column}")'
        choices = " ".join(f"WHEN {number} THEN {self.pick(parent.key)}" for number in range(27))
        self.do(f"ALTER TABLE {table} ADD {link.column} {parent.key_type}")
        self.do(f"UPDATE {table} SET {link.column} = CASE qty {choices} ELSE 9999 END")
        self.do(*[f"{add} NOT VALID"] if self.is_postgresql else ["SET foreign_key_checks = 0", add])
