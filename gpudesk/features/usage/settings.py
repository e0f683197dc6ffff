"""The site file's section on costs."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from gpudesk.core.settings.site import BaseSite
from gpudesk.core.settings.values import Count, Currency, Mistake, Money, Name, Section, Text


class Power(Section):
    watts: Annotated[float, Field(gt=0, le=1e9)]
    """What the hardware draws at full load."""
    idle_share: Annotated[float, Field(ge=0, le=1)]
    """The part of that which it draws when idle."""
    per_kwh: Money
    """The price of electricity."""


class CloudOffer(Section):
    name: Text
    """What the page calls it."""
    per_gpu_hour: Money
    """The price of one GPU for one hour."""
    per_month: Money = 0
    """A fixed sum on top."""


class Costs(Section):
    currency: Currency
    """That of all these prices."""
    prices_as_of: Annotated[
        str,
        Field(
            pattern=r"^[0-9]{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12][0-9]|3[01]))?)?$",
            description='a date like "2027-01-31", "2027-01" or "2027"',
        ),
    ]
    """The day, month or year that is shown with the prices."""
    gpus: Count
    """How many GPUs the purchase bought."""
    purchase: Money
    """What the hardware cost."""
    labour_per_month: Annotated[list[Money], Field(min_length=1, max_length=120)] = [0]
    """For the first months in turn. The last figure goes on."""
    electricity_per_month: Money | None = None
    """A fixed sum. With `power` too, this counts unless the formula is asked for."""
    power: Power | None = None
    """The figures for the formula that works electricity out from use."""
    cloud: Annotated[dict[Name, CloudOffer], Field(min_length=1, max_length=6)]
    """One table for each offer to compare with."""


class UsageSite(BaseSite):
    costs: Costs | None = None
    """The prices for the page [Own or rent](../administer/cost.md)."""

    def mistakes(self) -> Iterator[Mistake]:
        yield from super().mistakes()
        yield from _mistakes(self)


def _mistakes(site: UsageSite) -> Iterator[Mistake]:
    if site.costs and site.costs.electricity_per_month is None and not site.costs.power:
        yield Mistake(
            "costs", "It says nothing of electricity.", "Set electricity_per_month, or [costs.power]."
        )
