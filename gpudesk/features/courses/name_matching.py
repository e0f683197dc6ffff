"""Whether two names, or two addresses, are likely to mean the same person."""

import re
import unicodedata
from difflib import SequenceMatcher

MOST_SLIPS = 2
# Shorter ones, such as "li" and "lu", are a slip apart by chance.
SHORTEST_WITH_SLIPS = 4


def words_of(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).casefold()))


def names_agree(one: str, other: str) -> bool | None:
    """In any order, with or without accents and middle names. None if either is missing."""
    few, many = sorted((words_of(_without_accents(name)) for name in (one, other)), key=len)
    if not few:
        return None
    shared = sum(any(SequenceMatcher(None, word, rival).ratio() >= 0.75 for rival in many) for word in few)
    return shared >= min(len(few), 2)


def is_new_name(listed: str, known: str) -> bool:
    """A list that gives only a part of the name, or another order, corrects nothing."""
    return bool(words_of(listed) - words_of(known))


def is_slip(one: str, other: str) -> bool:
    """Whether a letter or two were left out, added, changed or swapped."""
    if abs(len(one) - len(other)) > MOST_SLIPS or min(len(one), len(other)) < SHORTEST_WITH_SLIPS:
        return one == other
    kept = sum(block.size for block in SequenceMatcher(None, one, other).get_matching_blocks())
    return max(len(one), len(other)) - kept <= (MOST_SLIPS if len(one) > 2 * SHORTEST_WITH_SLIPS else 1)


def is_mistyped(text: str, address: str) -> bool:
    """Whether `text`, which need not be an address at all, was meant to be this one."""
    (typed, has_at, domain), (meant, _, own_domain) = text.partition("@"), address.partition("@")
    if has_at and domain == own_domain:
        return is_slip(typed, meant)
    return (bool(has_at) and typed == meant) or is_slip(text, address)


def differ_only_in_digits(one: str, other: str) -> bool:
    """As the numbered addresses of two students do."""
    return one != other and re.sub(r"\d+", "0", one) == re.sub(r"\d+", "0", other)


def _without_accents(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
