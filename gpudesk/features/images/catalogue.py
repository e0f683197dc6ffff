"""The catalogue: the recipes that come with gpudesk, and the applications that run in images."""

import math
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, ValidationError, model_validator

from gpudesk.adapters.storage import images
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import Name, Section, Text, suggest

BUNDLED = Path(__file__).parent / "bundled"
FILE = "catalogue.toml"
PLACEHOLDER = re.compile(r"\{([a-z][a-z0-9_]*)\}")
LONGEST_VALUE = 200


class Recipe(NamedTuple):
    title: str
    description: str
    file: Path


class Parameter(Section):
    title: Text
    default: int | float | str
    """Its type is the parameter's."""
    minimum: int | float | None = None
    maximum: int | float | None = None
    choices: list[str] = Field(default_factory=list)

    def checked(self, text: str) -> str:
        """What a user typed, as the command gets it."""
        if len(text) > LONGEST_VALUE or not text.isprintable():
            raise Refusal(f"{self.title} is too long.", f"Give one line of up to {LONGEST_VALUE} characters.")
        if self.choices and text not in self.choices:
            raise Refusal(f'{self.title} cannot be "{text}".', suggest(text, self.choices))
        if isinstance(self.default, str):
            return text
        try:
            number = type(self.default)(text)
        except ValueError:
            number = math.nan
        lowest = -math.inf if self.minimum is None else self.minimum
        highest = math.inf if self.maximum is None else self.maximum
        if not (math.isfinite(number) and lowest <= number <= highest):
            wanted = "a whole number" if isinstance(self.default, int) else "a number"
            wanted += "" if self.minimum is None else f" from {self.minimum}"
            wanted += "" if self.maximum is None else f" up to {self.maximum}"
            raise Refusal(f'{self.title} cannot be "{text}".', f"Give {wanted}.")
        return str(number)


class Application(Section):
    title: Text
    description: Text
    image: Name
    data_kind: Name
    command: Annotated[list[str], Field(min_length=1)]
    parameters: dict[str, Parameter] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _command_fits_parameters(self) -> Self:
        used = {name for word in self.command for name in PLACEHOLDER.findall(word)}
        if unknown := sorted(used - {"data", *self.parameters}):
            raise ValueError(f"the command has {{{unknown[0]}}}, which is no parameter")
        if unused := sorted(set(self.parameters) - (used - {"data"})):
            raise ValueError(f"the command makes no use of the parameter {unused[0]}")
        return self

    def argv(self, data_set: str, values: Mapping[str, str]) -> list[str]:
        """The command for a data set's name. A value that is missing or empty takes its default."""
        if unknown := sorted(set(values) - set(self.parameters)):
            raise Refusal(
                f"{self.title} has no parameter {unknown[0]}.", suggest(unknown[0], self.parameters)
            )
        words = {"data": data_set}
        for name, parameter in self.parameters.items():
            words[name] = parameter.checked(values.get(name, "").strip() or str(parameter.default))
        return [PLACEHOLDER.sub(lambda found: words[found[1]], word) for word in self.command]


class _Applications(Section):
    applications: dict[Name, Application] = Field(default_factory=dict)


def recipes() -> dict[str, Recipe]:
    entries = tomllib.loads((BUNDLED / FILE).read_text())["images"]
    return {name: Recipe(**entry, file=BUNDLED / f"{name}.def") for name, entry in entries.items()}


def applications(site: BaseSite) -> dict[str, Application]:
    """gpudesk's and the site's own, whether or not their images are installed. Reads shared storage."""
    bundled = tomllib.loads((BUNDLED / FILE).read_text())["applications"]
    found = _Applications.model_validate({"applications": bundled}).applications
    own = images.folder_of(site) / FILE
    try:
        if own.exists() and images.is_trusted(own.parent):
            found |= _Applications.model_validate(tomllib.loads(own.read_text())).applications
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        raise Refusal(f"{own}: {problem}.", "An administrator has to mend that file.") from None
    except (OSError, ValueError) as error:
        raise Refusal(f"{own}: {error}.", "An administrator has to mend that file.") from None
    return found
