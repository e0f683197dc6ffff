"""Reads Slurm's several spellings of generic resources."""

import re
from functools import lru_cache
from typing import NamedTuple

# A request keeps its owner's spelling. The digits are bounded because int() refuses very many.
NUMBER = re.compile(r"\s*\+?0*(\d{1,20})([KMG]?)", re.ASCII | re.IGNORECASE)
MULTIPLES = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30}


class Gres(NamedTuple):
    """`amount` of the resource `kind` (gpu or shard). `model` is empty where any will do."""

    kind: str
    model: str
    amount: int


@lru_cache(maxsize=4096)
def read_gres(text: str) -> tuple[Gres, ...]:
    """From `gpu:a100:2(S:0-1)`, `gres:gpu:2`, `gres/gpu:a100=2` or a list of such."""
    found = []
    # Brackets hold sockets, indexes or shares, with commas of their own.
    for item in re.sub(r":\(null\)|\([^()]*\)", "", text).split(","):
        kind, *rest = re.split(r"[:=]", re.sub(r"^gres[:/]", "", item.strip()))
        if kind not in ("gpu", "shard"):
            continue
        rest = [part for part in rest if part != "no_consume"]
        number = NUMBER.fullmatch(rest[-1]) if rest else None
        amount = int(number[1]) * MULTIPLES[number[2].upper()] if number else 1
        found.append(Gres(kind, ":".join(rest[:-1] if number else rest), amount))
    return tuple(found)


def total(resources: tuple[Gres, ...], kind: str) -> int:
    """Slurm's accounting lists a job's GPUs twice: once by model, and once in all."""
    of_kind = [gres for gres in resources if gres.kind == kind]
    return max(sum(g.amount for g in of_kind if g.model), sum(g.amount for g in of_kind if not g.model))
