"""Text to typed values and back, in the source's own spelling."""

from tablekin.spelling.matching import parse_like
from tablekin.spelling.parsing import parse
from tablekin.spelling.writing import spell, spell_typed

__all__ = ["parse", "parse_like", "spell", "spell_typed"]
