"""From real tables to what the network learns from: codecs, token tables, and examples with their context."""

from tablekin.tokenization.copies import copied_tables
from tablekin.tokenization.examples import join_context
from tablekin.tokenization.fitting import TableCodecs, by_table, fit_codecs
from tablekin.tokenization.layout import TableLayout
from tablekin.tokenization.tokens import Parts, arrange, encode, held_out_rows

__all__ = [
    "Parts",
    "TableCodecs",
    "TableLayout",
    "arrange",
    "by_table",
    "copied_tables",
    "encode",
    "fit_codecs",
    "held_out_rows",
    "join_context",
]
