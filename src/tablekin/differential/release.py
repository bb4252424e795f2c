"""The one way from real rows to proxy rows."""

import logging
from collections.abc import Mapping

import numpy as np

from tablekin.differential.accountant import Accountant
from tablekin.differential.discovery import SELECTIONS
from tablekin.differential.gate import Gate
from tablekin.differential.measuring import Measuring
from tablekin.differential.outline import COUNT, SUBJECTS, make_outline
from tablekin.differential.proxies import Assembly, proxy_schema
from tablekin.ingest.settings import IngestSettings
from tablekin.ledger import Ledger
from tablekin.origin import Declarations
from tablekin.schema import Schema
from tablekin.storage.read_settings import ReadSettings
from tablekin.storage.sql.sqlite_values import with_types
from tablekin.tables.keys import Database

logger = logging.getLogger(__name__)


def release(
    raw: Database,
    declared: Declarations,
    epsilon: float,
    delta: float,
    owners: Mapping[str, str],
    settings: IngestSettings,
    reading: ReadSettings,
) -> tuple[Database, Schema]:
    """The proxy tables beside the public ones, and their schema with the ledger. No seed has a part in it."""
    outline = make_outline({name: table.schema for name, table in raw.items()}, declared, settings, owners)
    terms = tuple(outline.terms())
    for term in terms:
        logger.info("%s", term)
    selections = SELECTIONS * sum(len(table.columns) for table in outline.tables.values())
    accountant, random = Accountant(epsilon, delta, selections), np.random.default_rng()
    measuring = Measuring(outline, Gate(outline, raw, reading, accountant), accountant, random)
    measuring.run(delta)
    public = {name: with_types(table) for name, table in raw.items() if name not in outline.tables}
    tables = Assembly(outline, public, measuring.drawn, random).tables()
    entries = {
        name: proxy_schema(outline, name, measuring.drawn[name]) if name in outline.tables else entry
        for name, entry in outline.schema.tables.items()
    }
    expenses = tuple(
        each.model_copy(
            update={"table": each.table.removeprefix(SUBJECTS), "column": each.column.replace(COUNT, "rows of ")}
        )
        for each in accountant.expenses.values()
    )
    ledger = Ledger(epsilon=epsilon, delta=delta, rho=accountant.rho, terms=terms, expenses=expenses)
    return {name: tables[name] for name in raw}, Schema(tables=entries, ledger=ledger)
