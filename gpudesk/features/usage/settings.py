"""The site file's section on costs."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import Count, Currency, Mistake, Money, Name, Section, Text


class Power(Section):
    watts: Annotated[float, Field(gt=0, le=1e9)]
    idle_share: Annotated[float, Field(ge=0, le=1)]
    per_kwh: Money


class CloudOffer(Section):
    name: Text
    per_gpu_hour: Money
    per_month: Money = 0


class Costs(Section):
    currency: Currency
    prices_as_of: Annotated[
        str,
        Field(
            pattern=r"^[0-9]{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12][0-9]|3[01]))?)?$",
            description='a date like "2027-01-31", "2027-01" or "2027"',
        ),
    ]
    gpus: Count
    purchase: Money
    labour_per_month: Annotated[list[Money], Field(min_length=1, max_length=120)] = [0]
    """For the first months in turn. The last figure goes on."""
    electricity_per_month: Money | None = None
    power: Power | None = None
    cloud: Annotated[dict[Name, CloudOffer], Field(min_length=1, max_length=6)]


class UsageSite(BaseSite):
    costs: Costs | None = None

    def mistakes(self) -> Iterator[Mistake]:
        yield from super().mistakes()
        yield from _mistakes(self)


def _mistakes(site: UsageSite) -> Iterator[Mistake]:
    if site.costs and site.costs.electricity_per_month is None and not site.costs.power:
        yield Mistake(
            "costs", "It says nothing of electricity.", "Set electricity_per_month, or [costs.power]."
        )
