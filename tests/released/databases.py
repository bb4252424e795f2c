"""One small shop in each SQL dialect, with what is awkward to carry there. The models in `format_1` learned them."""

import numpy as np
from released.sources import days, ids

MYSQL = [
    """CREATE TABLE customers (
        id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
        email VARCHAR(60) COLLATE utf8mb4_bin NOT NULL UNIQUE,
        tier ENUM('basic', 'gold', 'it''s new') NOT NULL DEFAULT 'basic',
        age SMALLINT CHECK (age >= 18),
        old INT,
        greeting VARCHAR(20) CHARACTER SET latin1 DEFAULT 'it''s me',
        note TEXT DEFAULT ('it''s blank'),
        badge VARCHAR(40) AS (CONCAT(greeting, '''s tag')) VIRTUAL,
        changed TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
        INDEX by_note (note(8))
    ) DEFAULT CHARSET utf8mb4""",
    """CREATE TABLE orders (
        id BIGINT AUTO_INCREMENT PRIMARY KEY,
        customer_id INT UNSIGNED NOT NULL,
        quantity INT NOT NULL DEFAULT 1,
        price DECIMAL(6, 2) NOT NULL,
        total DECIMAL(9, 2) AS (quantity * price) STORED,
        placed DATE NOT NULL,
        shipped DATE,
        CONSTRAINT in_order CHECK (shipped >= placed),
        CONSTRAINT of_customer FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE,
        INDEX by_day (placed, quantity)
    )""",
    "ALTER TABLE customers DROP COLUMN old",
]
DEFINITIONS = {
    "sqlite": [
        """CREATE TABLE customers (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            email VARCHAR(60) COLLATE NOCASE NOT NULL UNIQUE,
            tier TEXT NOT NULL DEFAULT 'basic' CHECK (tier IN ('basic', 'gold', 'it''s new')),
            age SMALLINT CHECK (age >= 18),
            old INT,
            greeting TEXT DEFAULT 'it''s me', -- a comment, (with a bracket
            note DEFAULT 'it''s blank',
            badge TEXT GENERATED ALWAYS AS (greeting || '''s tag') VIRTUAL
        )""",
        """CREATE TABLE orders (
            id INTEGER PRIMARY KEY,
            customer_id INTEGER NOT NULL REFERENCES customers ON DELETE CASCADE,
            quantity INT NOT NULL DEFAULT 1,
            price NUMERIC(6, 2) NOT NULL,
            total REAL GENERATED ALWAYS AS (quantity * price) STORED,
            placed DATE NOT NULL,
            shipped DATE,
            CONSTRAINT in_order CHECK (shipped >= placed)
        )""",
        "ALTER TABLE customers DROP COLUMN old",
        "CREATE INDEX by_day ON orders (placed DESC, quantity)",
        "CREATE UNIQUE INDEX one_open ON orders (customer_id) WHERE shipped IS NULL",
        "CREATE INDEX by_lower ON customers (lower(email))",
    ],
    "duckdb": [
        "CREATE TYPE tier AS ENUM ('basic', 'gold', 'it''s new')",
        "CREATE SEQUENCE customer_ids",
        "CREATE SEQUENCE order_ids",
        """CREATE TABLE customers (
            old INT,
            id UINTEGER DEFAULT nextval('customer_ids'),
            email VARCHAR NOT NULL,
            tier tier NOT NULL DEFAULT 'basic',
            age SMALLINT CHECK (age >= 18),
            greeting VARCHAR COLLATE NOCASE DEFAULT 'it''s me',
            note VARCHAR DEFAULT 'it''s blank',
            badge VARCHAR GENERATED ALWAYS AS (greeting || '''s tag')
        )""",
        "ALTER TABLE customers DROP COLUMN old",
        "ALTER TABLE customers ADD PRIMARY KEY (id)",
        "CREATE UNIQUE INDEX by_email ON customers (email)",
        """CREATE TABLE orders (
            id BIGINT PRIMARY KEY DEFAULT nextval('order_ids'),
            customer_id UINTEGER NOT NULL REFERENCES customers (id),
            quantity INT NOT NULL DEFAULT 1,
            price DECIMAL(6, 2) NOT NULL,
            placed DATE NOT NULL,
            shipped DATE,
            total DECIMAL(9, 2) GENERATED ALWAYS AS (quantity * price),
            CHECK (shipped >= placed)
        )""",
        "CREATE INDEX by_day ON orders (placed, quantity)",
    ],
    # No column is dropped here, as the release could not read such a table in a database that has a CHECK.
    "postgresql": [
        "CREATE TYPE tier AS ENUM ('basic', 'gold', 'it''s new')",
        "CREATE DOMAIN adult_age AS smallint CHECK (VALUE >= 18)",
        """CREATE TABLE customers (
            id serial PRIMARY KEY,
            email varchar(60) COLLATE "C" NOT NULL UNIQUE CHECK (email LIKE '%@%'),
            tier tier NOT NULL DEFAULT 'basic',
            age adult_age,
            greeting text DEFAULT 'it''s me',
            note text DEFAULT 'it''s blank',
            badge text GENERATED ALWAYS AS (greeting || '''s tag') STORED,
            token uuid NOT NULL DEFAULT gen_random_uuid(),
            tags text[] DEFAULT '{a,b}',
            settings jsonb DEFAULT '{"theme": "dark"}',
            changed timestamptz DEFAULT now()
        )""",
        """CREATE TABLE orders (
            id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
            customer_id int NOT NULL REFERENCES customers ON DELETE CASCADE DEFERRABLE,
            quantity int NOT NULL DEFAULT 1,
            price numeric(6, 2) NOT NULL,
            total numeric(9, 2) GENERATED ALWAYS AS (quantity * price) STORED,
            placed date NOT NULL,
            shipped date,
            CONSTRAINT in_order CHECK (shipped >= placed)
        )""",
        "CREATE INDEX by_day ON orders (placed DESC, quantity)",
        "CREATE UNIQUE INDEX one_open ON orders (customer_id) WHERE shipped IS NULL",
        "CREATE UNIQUE INDEX by_lower ON customers (lower(email))",
    ],
    "mariadb": MYSQL,
    "mysql": MYSQL,
}


def statements(server, batch=0):
    """What makes the shop and fills it. Each customer's last order may be open."""
    random, customers, orders = np.random.default_rng(batch), [], []
    for customer in ids(batch, 60):
        tier, greeting = random.choice(["basic", "gold", "it''s new"]), random.choice(["hello", "hi"])
        customers.append(
            f"({customer}, 'real{customer}@shop.example', '{tier}', {random.integers(18, 80)}, '{greeting}')"
        )
        for left in reversed(range(random.integers(0, 5))):
            placed = random.integers(0, 300)
            shipped = f"'{days(placed + random.integers(0, 9)).date()}'" if left or customer % 2 else "NULL"
            amounts = f"{random.integers(1, 6)}, {random.integers(100, 9000) / 100}"
            orders.append(
                f"({1000 * batch + len(orders) + 1}, {customer}, {amounts}, '{days(placed).date()}', {shipped})"
            )
    overriding = "OVERRIDING SYSTEM VALUE" if server == "postgresql" else ""
    return [
        *DEFINITIONS[server],
        f"INSERT INTO customers (id, email, tier, age, greeting) VALUES {', '.join(customers)}",
        f"INSERT INTO orders (id, customer_id, quantity, price, placed, shipped) {overriding} "
        f"VALUES {', '.join(orders)}",
    ]
