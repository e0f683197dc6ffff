"""Small pieces of text for people."""

import re


def count(number: int, noun: str) -> str:
    """As in "1 GPU", "2 GPUs" and "2 GB"."""
    return f"{number} {noun}{'' if number == 1 or noun == 'GB' else 's'}"


def one_line(text: str) -> str:
    """Without line breaks and control characters."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def with_decimal_point(typed: object) -> object:
    """1,5 is 1.5. 1,500 is left alone, as it could be either."""
    return re.sub(r"^(\s*-?[0-9]+),([0-9]{1,2}\s*)$", r"\1.\2", typed) if isinstance(typed, str) else typed
