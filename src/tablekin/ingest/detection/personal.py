"""Recognising personal data by regular expressions over a sample of a column's values, and by a name that they fit."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa

from tablekin.columns.fakers.checksums import passes_luhn_check
from tablekin.columns.fakers.person_names import are_full_names
from tablekin.columns.fakers.phones import ANY_PHONE, names_phone
from tablekin.columns.fakers.pools import known_names
from tablekin.columns.fakers.recognition import PICTURE
from tablekin.ingest.detection import words
from tablekin.ingest.detection.columns import SourceColumn
from tablekin.ingest.detection.names import ID_WORDS, KEY_WORDS, Name, vocabulary
from tablekin.ingest.detection.secrets import is_named_as_secret
from tablekin.ingest.detection.state import DetectionState
from tablekin.kinds import Kind
from tablekin.privacy import ValueStatistics

PERSON_NAME = "a person's name"
EMAIL = "an email address"
PHONE = "a phone number"
HOST = "a network address"
ADDRESS = "an address"
POSTAL_CODE = "a postal code"
ACCOUNT = "an account or card number"
OFFICIAL = "an official number"
LOGIN = "a login"
SECRET = "a password, a key or a token"
NAMED_AS_PERSON = f"{PERSON_NAME}, by its name"  # the reason that `personal_data` gives for `last_name`

# What a column holds: whole words of its name, and fragments that count inside compounds too.
_NAMED = {
    PERSON_NAME: (
        "fname lname minit initials cognome imie имя фио",
        """firstname lastname middlename middleinit fullname givenname familyname maidenname namefirst namelast
        namegiven surname forename nickname vorname nachname geburtsname familienname prenom apellido sobrenome voornaam
        achternaam nazwisko фамилия отчество 姓名 氏名 名前""",
    ),
    EMAIL: ("mail correo почта", "email courriel 邮箱 メール"),
    PHONE: (
        "tel fax mobile cell handy movil celular gsm msisdn portable",
        "phone telefon telefoon cellulare телефон 电话 手机 電話",
    ),
    HOST: ("ip ipv imei ipaddr ipaddress", "macaddr"),
    ADDRESS: (
        "addr rue calle rua adres ulica",
        "address adress street strasse anschrift direccion domicilio endereco indirizzo straat адрес 地址 住所",
    ),
    POSTAL_CODE: ("zip plz cep postal", "zipcode postcode postalcode postleitzahl pincode pocztowy 邮编 郵便番号"),
    ACCOUNT: (
        "iban bban cvv cvc pin",
        "cardnum cardno ccnum creditcard accountnum accountno bankaccount routingnum kontonummer kreditkarte",
    ),
    OFFICIAL: (
        "ssn mrn npi nino dni nif cpf curp bsn pesel aadhaar passport plate паспорт снилс",
        "socialsecurity nationalid taxid taxnum passportn licensen licencen driverslicen "
        "nhsn codicefiscale steuernummer 身份证",
    ),
    LOGIN: ("login", "username screenname benutzername"),
}
_PATTERNS = {
    what: (vocabulary(whole), re.compile("|".join(vocabulary(fragments))))
    for what, (whole, fragments) in _NAMED.items()
}
_NUMERIC = (PHONE, POSTAL_CODE, ACCOUNT, OFFICIAL)
_ABOUT_IT = words.CODE_LISTS | vocabulary("""
    is has count total verified confirmed valid opt consent domain provider brand model carrier os plan subject template
    date time duration length score fee price amount balance limit service size rating weight rate ratio
""")
_SWITCHES = vocabulary("visibility policy scope mode")
_FILLERS = KEY_WORDS | vocabulary("line name text value main primary secondary home work private business other")
_BARE_NAME = vocabulary("name nom nombre nome naam nazwa 名字")
_NAMED_PEOPLE = words.INDIVIDUALS | words.PARTIES | vocabulary("ship billing spouse")
_NAMED_CLASSES = words.IMPERSONAL | (words.THINGS - words.CONFIDENTIAL) | vocabulary("bank")
_PARTS_OF_NAME = vocabulary("first middle last maiden nick handle alias displayname realname preferredname")
_PICTURES = vocabulary("photo picture portrait avatar headshot")
_EMPLOYER = vocabulary("company employer firma empresa entreprise azienda")
_STREETS = "st|street|ave|avenue|rd|road|blvd|boulevard|lane|ln|drive|dr|way|court|ct|place|parkway|suite|apt"
EMAIL_PATTERN = r"[^\s@]+@[^\s@]+\.[^\s@\d.]{2,}"
_VALUES = {
    EMAIL: EMAIL_PATTERN,
    HOST: r"((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)"
    r"|(?i:([0-9a-f]{0,4}:){4,7}[0-9a-f]{1,4})",
    OFFICIAL: r"\d{3}-\d\d-\d{4}",
    PHONE: r"\+\d[\d ()./-]{7,20}(x\d+)?"
    r"|(\d{1,3}[ .-])?(\(\d{2,5}\) ?\d{3,5}|\d{3}[ .-]\d{3})[ .-]?\d{4}(x\d+)?",
    ACCOUNT: r"[A-Z]{2}\d\d( ?[A-Z0-9]{4})( ?\d{4}){2}( ?[A-Z0-9]{1,4}){0,5}",
    ADDRESS: rf"(?is:\d+\w? .*\b({_STREETS})\b.*|.*(stra(ß|ss)e|str\.|weg|gasse|platz|straat) \d+.*"
    r"|(\d+,? )?(rue|avenue|calle|avenida|rua|via|piazza) .*)",
}
# What any value of the sort has, however it is written. A name or a login can be any word.
_LOOKS = {
    EMAIL: r".*@.*",
    PHONE: r"(\D{0,6}\d){6,}.*",
    HOST: r"(?i:[\da-fx*]+([.:-]+[\da-fx*]+){2,}(/\d+)?|[\da-f]{12,})",
    ADDRESS: r"(?s).*\d.* \pL.*|.*\pL.* \d.*|.*[^\x00-\x{24f}].*",
    POSTAL_CODE: r"\d{5}|\d+[ -]\d+|(?i:[a-z]{0,3}-?\d[a-z\d]* ?[a-z\d]*[a-z]\d?|[a-z]{1,2}-?\d{4,5})",
    ACCOUNT: r"(\D*\d){6,}.*",
    OFFICIAL: r"(\D*\d){6,}.*",
}
_FLAGS = r"[^\d@]{0,8}|\d"
_FEW_LABELS, _ROWS_PER_LABEL = 20, 10
_TITLES = ("mr", "mrs", "ms", "miss", "dr", "prof", "herr", "frau", "mme")
_FEWEST_FOR_NAMES = 3
_CONTACTS = (EMAIL, PHONE, HOST, OFFICIAL, ACCOUNT)
_IN_CHARGE = vocabulary("leader director chair chairman president principal responsible maintainer coordinator leiter")
CAPITALISED_WORDS = r"\p{Lu}[\p{L}.'-]*,?( \p{Lu}[\p{L}.'-]*){1,2}"


class Finding(NamedTuple):
    """The personal data that a column holds, if any, and what shows it."""

    what: str = ""
    shown_by: str = ""

    @property
    def reason(self) -> str:
        return f"{self.what}, by its {self.shown_by}"


def personal_data(state: DetectionState, column: SourceColumn) -> Finding:
    if is_named_as_secret(column):
        return Finding(SECRET, "name")
    if not column.notation and column.form in ("text", "integer", "empty"):
        beside = state.columns[column.table].values()
        if what := _by_name(column) or _by_context(column, state.names[column.table], beside):
            return Finding(what, "name")
        if what := _by_values(column):
            return Finding(what, "values")
    return Finding()


def named_as_personal(column: SourceColumn, table: Name, beside: Collection[SourceColumn]) -> bool:
    """For a column without rows."""
    return bool(is_named_as_secret(column) or _by_name(column) or _by_context(column, table, beside))


def holds_contacts(state: DetectionState, column: SourceColumn) -> bool:
    """Whether the values are emails or phones, which two tables do not share by accident."""
    what = personal_data(state, column).what if state.kind(column) == Kind.PII else ""
    return what in (EMAIL, PHONE) and column.share(_LOOKS[what]) > 0.9


def may_be_personal(column: SourceColumn) -> bool:
    """A stricter test, for a table that is copied: one contact is enough, and so is a name beside a role."""
    if column.form != "text":
        return False
    if any(column.holds(_VALUES[what] if what == EMAIL else rf"^\s*(?:{_VALUES[what]})\s*$") for what in _CONTACTS):
        return True
    is_role = column.name.has(words.INDIVIDUALS | words.ROLES | _IN_CHARGE) and not column.name.ends_in(_ABOUT_IT)
    return is_role and not column.name.marker and not column.name.ends_in(words.FREE_TEXT | _SWITCHES)


def may_hold_names(column: SourceColumn) -> bool:
    """Whether many values are a few capitalised words that begin with a known first name, or end with a last one.

    In lower case it takes both, as many names are words too.
    """
    first, last = known_names()
    parts = [text.casefold().split() for text in column.sample]
    known = sum(len(each) > 1 and (each[0] in first or each[-1] in last) for each in parts)
    whole = sum(1 < len(each) < 4 and each[0] in first and each[-1] in last for each in parts)
    return whole > 0.3 * len(parts) or (column.share(CAPITALISED_WORDS) > 0.6 and known >= 0.3 * len(parts))


def _by_name(column: SourceColumn) -> str | None:
    name = column.name
    if names_phone(name.words) and column.share(ANY_PHONE) > 0.8 and not name.has(_ABOUT_IT):
        return PHONE
    for what, (whole, fragments) in _PATTERNS.items():
        if not name.has(whole) and not fragments.search("".join(name.words)):
            continue
        if name.has(_ABOUT_IT) or (name.marker in ID_WORDS and not _is_id_of_person(column, what)):
            return None
        if _fits_values(column, what):
            return what
    return None


def _fits_values(column: SourceColumn, what: str) -> bool:
    """Values that have the look of the sort bear a name out. Any others do only if the name is about nothing else."""
    if column.form == "integer" and not (what in _NUMERIC and column.share(r"\d{4,}") > 0.8):
        return False
    if not column.sample or (what in _LOOKS and column.share(_LOOKS[what]) > 0.5):
        return True
    are_labels = _holds_labels(column)
    if not _is_head(column.name, what):  # `ip_rating`, `zip_volume`
        return column.form == "text" and not are_labels
    if what in _LOOKS:  # `mobile: Android`, `street: paved`
        return not are_labels or column.share(r".*\d{3}.*" + r"|\S+ .*" * (what == ADDRESS)) > 0.5
    return not (are_labels and len(column.sample) <= 3 and column.share(_FLAGS) == 1)


def _is_head(name: Name, what: str) -> bool:
    """Whether the name ends in a word for the sort, but for words such as `number` or `2`."""
    whole, fragments = _PATTERNS[what]
    parts = [word for word in name.words if not word.isdigit()]
    for end in range(len(parts), 0, -1):
        before, last = "".join(parts[: end - 1]), parts[end - 1]
        if last in whole or any(found.end() > len(before) for found in fragments.finditer(before + last)):
            return True
        if last not in _FILLERS:
            break
    return False


def _is_id_of_person(column: SourceColumn, what: str) -> bool:
    """`tax_id` and `email_id` are personal; `address_id` is a key."""
    return what == OFFICIAL or column.share(EMAIL_PATTERN) > 0.5


def _by_context(column: SourceColumn, table: Name, beside: Collection[SourceColumn]) -> str | None:
    """Columns such as `name`, which are personal only among a person's other details."""
    name = column.name
    if column.form != "text" or name.marker:
        return None
    if name.has(_BARE_NAME) and name.has(_NAMED_PEOPLE) and not _names_a_class(column):
        return PERSON_NAME
    if name.ends_in(words.INDIVIDUALS) and len(column.sample) > 5 and column.share(r"\p{Lu}\S*( \p{Lu}\S*){1,2}") > 0.8:
        return PERSON_NAME
    if table.ends_in(words.INDIVIDUALS) and name.has(_PICTURES) and column.share(PICTURE) > 0.5:
        return "a person's picture"
    if name.joined in _PARTS_OF_NAME and table.ends_in(words.INDIVIDUALS):
        return PERSON_NAME
    bare, employer = name.joined in _BARE_NAME, name.has(_EMPLOYER) and not name.has(_ABOUT_IT)
    if not bare and not employer:
        return None
    if table.ends_in(words.INDIVIDUALS) or (bare and any(map(_belongs_to_person, beside))):
        return PERSON_NAME if bare else "a person's company"
    return None


def _names_a_class(column: SourceColumn) -> bool:
    """As `customer_segment_name` does, by the word before `name` or by its few labels."""
    named = next((before for before, word in pairwise(column.name.words) if word in _BARE_NAME), None)
    if not named or named in _NAMED_PEOPLE | _PARTS_OF_NAME:
        return False
    is_class = named in _NAMED_CLASSES and not may_hold_names(column)
    return is_class or (_holds_labels(column) and column.share(r"\p{Lu}\p{Ll}+( \p{Ll}+)+") > 0.5)


def _holds_labels(column: SourceColumn) -> bool:
    return len(column.distinct) <= min(_FEW_LABELS, column.present / _ROWS_PER_LABEL)


def _belongs_to_person(column: SourceColumn) -> bool:
    return column.name.has(words.TRAITS) or _by_name(column) in (PERSON_NAME, EMAIL)


def _by_values(column: SourceColumn) -> str | None:
    if not column.sample:
        return None
    if column.share(r"[1-6]([ -]?\d){11,18}") > 0.9 and len(column.sample) > 2 and _mostly_luhn(column.sample):
        return ACCOUNT
    if column.form != "text":
        return None
    for what, pattern in _VALUES.items():
        if column.share(pattern) > (0.1 if what == EMAIL else 0.5):
            return what
    return PERSON_NAME if _holds_names(column) else None


def _mostly_luhn(numbers: list[str]) -> bool:
    return sum(map(passes_luhn_check, numbers)) > 0.8 * len(numbers)


def _holds_names(column: SourceColumn) -> bool:
    exempt = words.PLACES if column.share(r"\S+ .*") > 0.5 else words.CODE_LISTS  # Amber is a colour too
    if len(column.sample) < _FEWEST_FOR_NAMES or column.name.ends_in(exempt):
        return False
    capitalised = sum(text[0].isupper() and not (text.isupper() and len(text) < 5) for text in column.sample)
    if capitalised < 0.8 * len(column.sample) or column.share(r"[^\s\d]+( [^\s\d]+){0,3}") < 0.8:
        return False
    parts = [re.findall(r"[\w'-]+", text.casefold()) or [""] for text in column.sample]
    first, last = known_names()
    # "Smith, Ann" and "Dr. Smith" count too.
    known = sum(each[0] in first or (each[0] in last and each[-1] in first) or _titled(each) for each in parts)
    return known >= 0.6 * len(parts) or are_full_names(ValueStatistics.made_up(pa.array(column.sample)).examples)


def _titled(parts: list[str]) -> bool:
    return len(parts) > 1 and parts[0] in _TITLES
