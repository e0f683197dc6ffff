"""The fields of a request, as people fill them in. Each mistake is named with its field's label."""

import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from gpudesk.core.clock import Clock
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.wording import one_line, with_decimal_point


def _listed(value: Any) -> Any:
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", value.lower()))) if isinstance(value, str) else value


def _plain_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,23}", name := text.strip().lower()):
        raise ValueError('Write up to 24 letters, digits and "-", without spaces')
    return name


Line = Annotated[str, Field(max_length=500), AfterValidator(one_line)]
Words = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(one_line)]
Title = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(one_line)]
PlainName = Annotated[str, AfterValidator(_plain_name)]
Names = Annotated[
    list[Annotated[str, Field(max_length=255)]], BeforeValidator(_listed), Field(max_length=200)
]
YEARS = range(1971, 2500)
LABELS = {
    "name": "Short name",
    "assignment": "Short name",
    "start": "From",
    "end": "To",
    "gpus": "GPUs",
    "gpu_hours": "GPU hours",
    "profile": "Card",
    "profiles": "Cards that the students get",
    "material_token": "Its access token",
    "late_percent": "Percent off for each day late",
    "grading_card": "The autograder runs on",
    "grading_minutes": "Minutes for each submission",
    "own_files": "Other files that students change",
    "most_points": "Points",
}
Id = Annotated[int, Field(ge=1, lt=2**31)]


class Form(BaseModel, extra="forbid", str_strip_whitespace=True):
    """A field's title is its label on the page, where that is not its name."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _as_people_type(cls, given: Any, read: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[info.field_name or ""].annotation
        value = read(with_decimal_point(given) if float in (annotation, *get_args(annotation)) else given)
        if isinstance(value, date) and value.year not in YEARS:
            raise ValueError("Check the year")
        return value

    @classmethod
    def read(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            title = cls.model_fields[name].title if name in cls.model_fields else None
            label = title or LABELS.get(name) or name.replace("_", " ").capitalize()[:40]
            if first["type"] in ("missing", "string_too_short") or first["input"] == "":
                raise Refusal(f'The field "{label}" is empty.', "Fill it in.") from None
            hint = "Write it like 2027-01-31" if first["type"].startswith("date") else first["msg"]
            raise Refusal(
                f'The field "{label}" will not do.', f"{hint.removeprefix('Value error, ')}."
            ) from None


def end_of_day(site: BaseSite, clock: Clock, day: date, most_days: int) -> float:
    today = clock.today(site.zone)
    last = today + timedelta(days=most_days)
    if not today <= day <= last:
        raise Refusal(f"The last day cannot be {day}.", f"Choose one from {today} to {last}.")
    return datetime.combine(day, time(23, 59, 59), site.zone).timestamp()
