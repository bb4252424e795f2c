"""Text to typed values and back, in the source's own spelling."""

from tablekin.storage.value_formats.matching import parse_like
from tablekin.storage.value_formats.parsing import parse
from tablekin.storage.value_formats.spelling import spell, spell_typed

__all__ = ["parse", "parse_like", "spell", "spell_typed"]
