"""Text as a lenient collation compares it: without case, accents or trailing spaces."""

import pyarrow as pa
import pyarrow.compute as pc

from tablekin.storage.value_formats.texts import is_text

# Letters that Unicode does not decompose, and that collations take for others.
ALIKE = dict(zip("ßæœøðđłħþ", ("ss", "ae", "oe", "o", "d", "d", "l", "h", "th"), strict=True))
KANA = {chr(katakana): chr(katakana - 0x60) for katakana in range(0x30A1, 0x30F7)}
SMALL_KANA = dict(zip("ぁぃぅぇぉっゃゅょゎ", "あいうえおつやゆよわ", strict=True))


def folded(values: pa.Array) -> pa.Array:
    """Anything but text stays as it is."""
    if not is_text(values.type):
        return values
    if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        bare = pc.replace_substring_regex(pc.utf8_normalize(values, "NFKD"), r"\p{Mn}", "")
        values = pc.utf8_lower(pc.replace_substring(pc.utf8_upper(bare), "ẞ", "SS"))
        for letters in (ALIKE, KANA, SMALL_KANA):
            if pc.any(pc.match_substring_regex(values, f"[{''.join(letters)}]")).as_py():
                for letter, plain in letters.items():
                    values = pc.replace_substring(values, letter, plain)
    return pc.ascii_rtrim(pc.ascii_lower(values), " ")


def distinct(texts: pa.Array) -> pa.Array:
    """The first of each group of texts that are equal when folded."""
    keys = folded(texts)
    return texts.take(pc.index_in(pc.unique(keys), keys))
