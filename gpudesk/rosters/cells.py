"""What a single cell says."""

import re
import unicodedata

# FreeIPA's pattern for user names, and its default length.
LOGIN = re.compile(r"(?![0-9]+\Z)[A-Za-z0-9_.][A-Za-z0-9_.-]*\$?")
MAX_LOGIN = 32
ADDRESS = re.compile(r"\w[\w.%+'=&-]{0,63}@(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_][\w-]{1,62}")
# Terminal colours, control characters, zero-width spaces and marks that turn the direction of writing.
INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
# A word processor's apostrophes and dashes, and an East Asian keyboard's wide letters.
AS_TYPED = {
    **dict.fromkeys([0x2018, 0x2019], "'"),
    **dict.fromkeys(range(0x2010, 0x2015), "-"),
    **{wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)},
}
PLACEHOLDER = re.compile(r"[-?]*|#?n/a|#nv|k\. ?a\.|\\n|(?-i:NULL|NaN)", re.IGNORECASE)
QUOTED = re.compile(r"""=?"(.*)"|'(.*)'|[\u201c\u201e](.*)[\u201c\u201d]""")


def is_login(text: str) -> bool:
    """Whether FreeIPA takes this as a user name. "." and ".." are left out: a login names a folder."""
    return len(text) <= MAX_LOGIN and bool(LOGIN.fullmatch(text)) and text not in (".", "..")


def clean(text: str) -> str:
    """One line of visible text."""
    visible = INVISIBLE.sub("", " ".join(text.split()))
    return unicodedata.normalize("NFC", visible.translate(AS_TYPED)).strip()


def short(text: str, width: int = 60) -> str:
    text = clean(text)
    return text if len(text) <= width else text[: width - 1] + "…"


def value_of(cell: str) -> str:
    """Without the quotes that keep a value text in Excel, and empty for a stand-in such as "n/a"."""
    text = clean(cell)
    if quoted := QUOTED.fullmatch(text):
        text = "".join(quoted.groups("")).strip()
    return "" if PLACEHOLDER.fullmatch(text) else text


def mailbox(text: str) -> tuple[str, str] | None:
    """The name and the address in `Name <address>` or in a bare address."""
    name, address = "", text
    if text.endswith(">"):
        name, _, address = text[:-1].partition("<")
    address = address.strip().lower().removeprefix("mailto:")
    if not ADDRESS.fullmatch(address):
        return None
    return "" if "@" in name else value_of(value_of(name).replace('\\"', '"')), address


def given_and_family(full_name: str) -> tuple[str, str]:
    """Only a comma shows where the family name ends. Any other name stays whole, as the family name."""
    if full_name.count(",") != 1:
        return "", full_name
    family, given = full_name.split(",")
    return given.strip(), family.strip()


def without_repeat(given: str, family: str) -> tuple[str, str]:
    """Beside a column of given names, "Name" may be the family name or the whole name. So too the other way round."""
    return _without(given, family), _without(family, given)


def _without(whole: str, part: str) -> str:
    rest = re.fullmatch(rf"{re.escape(part)},? (.+)|(.+?),? {re.escape(part)}", whole)
    return rest[1] or rest[2] if rest else whole
