"""Truth values in words."""

from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.record import Record
from tablekin.storage.value_formats.reading import Conventions, Reading
from tablekin.storage.value_formats.texts import commonest

PAIRS = [("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"), ("wahr", "falsch"), ("vrai", "faux")]
DECLARED_PAIRS = [("1", "0"), ("1.0", "0.0"), ("-1", "0"), ("on", "off"), ("ja", "nein"), ("oui", "non"), ("si", "no")]


class BooleanStyle(Record):
    """The two words in which a column writes truth values."""

    of: Literal["boolean"]
    true: str
    false: str

    def write(self, values: pa.Array) -> pa.Array:
        return pc.if_else(values, self.true, self.false)


def read_booleans(texts: pa.Array, known: Conventions, declared: bool) -> Reading | None:
    lower = pc.utf8_lower(texts)
    words = set(pc.unique(lower)[:3].to_pylist())
    for true, false in PAIRS + DECLARED_PAIRS if declared else PAIRS:
        # One word alone may be anything: F is a sex and NO a country.
        if words == {true, false} or (words < {true, false} and (declared or true == "true")):
            values = pc.equal(lower, true)
            case = str.upper if texts[0].as_py().isupper() else str.title if texts[0].as_py().istitle() else str.lower
            said_true, said_false = commonest(texts.filter(values)), commonest(texts.filter(pc.invert(values)))
            style = BooleanStyle(of="boolean", true=said_true or case(true), false=said_false or case(false))
            return Reading(values, style)
    return None
