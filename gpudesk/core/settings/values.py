"""What the sections of a site file are made of."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

# Names reach Slurm's configuration and command lines, so they are kept plain.
Name = Annotated[
    str,
    Field(
        pattern=r"^[a-z0-9][a-z0-9_.-]{0,39}$",
        description='up to 40 lower-case letters, digits, "_", "." and "-"',
    ),
]
SlurmName = Annotated[
    str,
    Field(
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}$",
        description='up to 64 letters, digits, "_", ".", "+" and "-", as Slurm spells it',
    ),
]
AccountName = Annotated[
    str,
    Field(
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+@:/-]{0,127}$",
        description='letters, digits and "_.+@:/-", as Slurm spells it',
    ),
]
MODULE_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.+@:/-]{0,127}$"
ModuleName = Annotated[str, Field(pattern=MODULE_PATTERN, description='a module\'s name, like "cuda/12.4"')]
HostName = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*$", description="a host name, with no https:// and no port"),
]
AbsolutePath = Annotated[str, Field(pattern=r"^/[^\n]*$", description='a path that starts with "/"')]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Amount = Annotated[int, Field(ge=0, le=1_000_000)]
Hours = Annotated[int, Field(ge=1, le=8760)]
Minutes = Annotated[float, Field(gt=0, le=1_000_000)]
Text = Annotated[str, Field(min_length=1, max_length=300)]
Money = Annotated[float, Field(ge=0, le=1e12)]
Currency = Annotated[str, Field(pattern=r"^[A-Z]{3}$", description='three capitals, like "EUR"')]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


@dataclass(frozen=True)
class Mistake:
    key: str
    problem: str
    suggestion: str

    def __str__(self) -> str:
        return f"{self.key}: {self.problem} {self.suggestion}"


class SecretFile(NamedTuple):
    path: Path
    service: str | None
    """Whose account owns it. None for root."""


def suggest(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    if close := difflib.get_close_matches(word.lower(), choices, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(choices)}." if choices else "None is defined yet."
