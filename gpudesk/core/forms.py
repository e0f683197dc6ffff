"""The fields of a request, as people fill them in. Each mistake is named with its field's label."""

import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from gpudesk.core.clock import Clock
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.wording import one_line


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
Id = Annotated[int, Field(ge=1, lt=2**31)]


class Form(BaseModel, extra="forbid", str_strip_whitespace=True):
    @classmethod
    def read(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            label = str(first["loc"][0]).replace("_", " ")[:40]
            if first["type"] in ("missing", "string_too_short") or first["input"] == "":
                raise Refusal(f'The field "{label}" is empty.', "Fill it in.") from None
            hint = "Write it like 2027-01-31" if first["type"].startswith("date") else first["msg"]
            raise Refusal(
                f'The field "{label}" will not do.', f"{hint.removeprefix('Value error, ')}."
            ) from None


def end_of_day(site: BaseSite, clock: Clock, day: date, most_days: int) -> float:
    today = clock.today(site.zone)
    if not today <= day <= (last := today + timedelta(days=most_days)):
        raise Refusal(f"The last day cannot be {day}.", f"Choose one from {today} to {last}.")
    return datetime.combine(day, time(23, 59, 59), site.zone).timestamp()
