"""Splits a pasted list that has several people on a line."""

import re
from collections.abc import Iterator
from itertools import islice

from gpudesk.rosters.cells import is_login, mailbox
from gpudesk.rosters.limits import MAX_ROWS, filled_rows
from gpudesk.rosters.model import Row

MAIL_FIELD = re.compile(r"^(?:to|an|b?cc|kopie):", re.IGNORECASE | re.MULTILINE)
IN_BRACKETS = re.compile(r"<[^<>@\s]{1,80}@[^<>@\s]{1,255}>")
# A comma ends an entry only after an address, because Outlook leaves `Family, Given <address>` unquoted.
# Mail programs wrap lines inside quotes and before "<".
ENTRY = re.compile(
    r"""[^\s,;<"@]{1,80}@[^\s,;<>]++(?![ \t]*<)
      | (?=[^\s,;]) (?: "(?:\\.|[^"\\<]){0,200}" | \n(?=[ \t]*<) | [^;\n<] ){0,300}+ (?:<[^<>\n;]{0,300}>?)?""",
    re.VERBOSE,
)
WORD = re.compile(r"[^\s,;]+")


def pasted_rows(text: str) -> list[Row] | None:
    """One row for each person, numbered by line. None when the text may be a table."""
    text = MAIL_FIELD.sub("", text)
    if IN_BRACKETS.search(text):
        return filled_rows(_entries(ENTRY, text))
    # Without brackets, lines of several values are a list only if each runs on into the next.
    if re.search(r"[^\s,;][ \t]*\n", text.strip()):
        return None
    words = [word[0] for word in islice(WORD.finditer(text), MAX_ROWS + 1)]
    # "Wei Chen" and "Chen, Wei" are not two logins each, and `wchen,wchen@example.edu` is one person.
    one_line_of_logins = (
        not re.search(r"\n|[^\s,;]\s+[^\s,;]", text.strip())
        and all(is_login(word) and not word.istitle() for word in words if word.isalpha() or "@" in word)
        and sum(map(is_login, words)) > len(words) / 2
    )
    if one_line_of_logins or all(map(mailbox, words)):
        return filled_rows(_entries(WORD, text))
    return None


def _entries(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, list[str]]]:
    line, counted_to = 1, 0
    for entry in pattern.finditer(text):
        line += text.count("\n", counted_to, entry.start())
        counted_to = entry.start()
        yield line, [entry[0]]
