"""Recognising passwords, keys and tokens, by a column's name and by regular expressions over its values."""

import re

from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.names import vocabulary

_SECRETS = vocabulary("""
    secret token password passwd passwort passphrase passcode pwd pw kennwort contrasena senha credential otp totp dsn
""")
_OF_KEYS = vocabulary("""
    api access secret private priv signing sign signature encryption crypto hmac auth ssh license licence webhook app
    master shared recovery activation reset
""")
_COMPOUNDS = [word + "key" for word in _OF_KEYS] + [word for word in _SECRETS if len(word) > 4]
_GLUED = re.compile(rf"\w*({'|'.join(_COMPOUNDS)})(hash|digest|salt|value|enc\w*)?\d*")
_ABOUT_A_SECRET = words.CLASSES | vocabulary("""
    name count length date time at expiry expire expiration scope algorithm policy strength version provider enabled
    required symbol question
""")
_ANSWERS = r"(?i:y|n|yes|no|true|false|none|\d)"

# Formats that nothing else has: keys with a vendor's prefix, JWTs, private keys, password hashes, and credentials
# in a URL, a header or a connection string.
UNMISTAKABLE = (
    r"\b([srp]k_(live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|shpat_|npm_|hf_|SG\.|AIza)[\w.-]*"
    r"[A-Za-z0-9]{12,}|\bsk-[\w-]*[A-Za-z0-9]{16,}|\b(AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.|PRIVATE KEY-----"
    r"|\$(2[abxy]|argon2\w*|scrypt|[156]|y)\$\S{16,}|\$[PH]\$\S{31}|\b(pbkdf2|scrypt|argon2|bcrypt)\w*[$:]\S{16,}"
    r"|://[^\s/:@]*:[^\s/@]+@|hooks\.slack\.com/|\bBearer [\w.~+/-]{16,}"
    r"|(?i:(password|passwd|pwd|secret|token|api_?key|accountkey|sig)=)[^\s;&]{4,}"
)
# Hexadecimal or base64 text, too long and too mixed to be a word or a code.
_HEXADECIMAL = r"([A-Za-z]{1,10}[-_:])*[0-9a-fA-F]{24,}"
_MIXED = (r"[\w+/=.-]{20,}", r".*[a-z][A-Z].*[a-z][A-Z].*", r".*[A-Za-z]\d+[A-Za-z].*")


def is_named_as_secret(column: SourceColumn) -> bool:
    """`api_key` and `service_token` are, and `token_type`, `token_id` and `password: yes` are not."""
    name = column.name
    if column.form not in ("text", "uuid", "integer") or name.words[-1:] == ("id",) or name.ends_in(_ABOUT_A_SECRET):
        return False
    is_key = "key" in name.words and name.has(_OF_KEYS)
    if not (is_key or name.has(_SECRETS) or _GLUED.fullmatch("".join(name.words))):
        return False
    is_count = column.integers is not None and (name.plural or column.share(r"\d{4,}") < 1)
    return not is_count and column.share(_ANSWERS) < 1


def holds_secrets(column: SourceColumn) -> bool:
    """Whether even one value is a secret. In a table of settings, most others are not."""
    return column.form == "text" and column.holds(UNMISTAKABLE)


def holds_random_text(column: SourceColumn) -> bool:
    """Whether some values could be keys or hashes. They could be ids too, but they are no labels."""
    return (
        column.form == "text" and column.integers is None and (column.share(_HEXADECIMAL) or column.share(*_MIXED)) > 0
    )
