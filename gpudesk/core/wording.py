"""Small pieces of text for people."""


def count(number: int, noun: str) -> str:
    """As in "1 GPU", "2 GPUs" and "2 GB"."""
    return f"{number} {noun}{'' if number == 1 or noun == 'GB' else 's'}"


def one_line(text: str) -> str:
    """Without line breaks and control characters."""
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
