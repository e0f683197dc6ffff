"""Own or rent: running totals for the site's hardware and for each cloud offer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpudesk.core.errors import Refusal
from gpudesk.core.spreadsheet import as_csv
from gpudesk.core.wording import count
from gpudesk.features.usage.settings import CloudOffer, Costs, UsageSite

HOURS_A_MONTH = 720
BAND = (0.1, 0.7)
DEFAULT_MONTHS = 36
MOST_MONTHS = 240
MEASURED_DAYS = 365
# Use follows the week, and one deadline can fill a cluster for a fortnight.
DAYS_FOR_A_VERDICT = 28


@dataclass(frozen=True)
class Comparison:
    costs: Costs
    use: float
    """The share of all GPU hours that is used."""
    by_formula: bool

    @property
    def gpu_hours(self) -> float:
        return self.costs.gpus * HOURS_A_MONTH * self.use

    @property
    def electricity(self) -> float:
        if self.by_formula and (power := self.costs.power):
            kilowatts = power.watts / 1000 * (power.idle_share + (1 - power.idle_share) * self.use)
            return kilowatts * HOURS_A_MONTH * power.per_kwh
        return self.costs.electricity_per_month or 0

    def own(self, month: int) -> float:
        labour = self.costs.labour_per_month
        later = max(0, month - len(labour)) * labour[-1]
        return self.costs.purchase + month * self.electricity + sum(labour[:month]) + later

    def rent(self, offer: CloudOffer) -> float:
        return offer.per_month + offer.per_gpu_hour * self.gpu_hours

    def break_even(self, offer: CloudOffer) -> int | None:
        """The month from which owning stays cheaper, however far off. None for never."""
        rent, steady = self.rent(offer), len(self.costs.labour_per_month)
        # Rounded, so that a tie is not decided by a float's last digit.
        saving = round(rent - self.electricity - self.costs.labour_per_month[-1], 6)
        behind = [round(self.own(month) - month * rent, 6) for month in range(steady + 1)]
        if saving < 0 or (saving == 0 and behind[-1] >= 0):
            return None
        if behind[-1] >= 0:
            return steady + math.floor(round(behind[-1] / saving, 6)) + 1
        return max(month for month, amount in enumerate(behind) if amount >= 0) + 1

    def figures(self, months: int) -> dict[str, Any]:
        offers, each = self.costs.cloud, range(1, months + 1)
        return {
            "usage": self.use,
            "gpu_hours_per_month": round(self.gpu_hours, 1),
            "electricity_per_month": round(self.electricity, 2),
            "rent_per_month": {name: round(self.rent(offer), 2) for name, offer in offers.items()},
            "break_even_month": {name: self.break_even(offer) for name, offer in offers.items()},
            "own": [round(self.own(month), 2) for month in each],
            "cloud": {name: [round(month * self.rent(o), 2) for month in each] for name, o in offers.items()},
        }


def costs_of(site: UsageSite) -> Costs:
    if not site.costs:
        raise Refusal(
            "The site file has no costs yet.", "Add a [costs] section, as docs/administer/cost.md shows."
        )
    return site.costs


def compare(
    costs: Costs,
    use: float,
    months: int = DEFAULT_MONTHS,
    by_formula: bool = False,
    measured_days: int | None = None,
) -> dict[str, Any]:
    """`measured_days` is None for a use that was given, and not measured."""
    if not 0 <= use <= 1:
        raise Refusal(f"A use of {use:g} is not a share of the GPUs' time.", "Give 0 to 1: 0.32 is 32%.")
    if not 1 <= months <= MOST_MONTHS:
        raise Refusal("That is too few or too many months.", f"Give 1 to {MOST_MONTHS}.")
    if by_formula and not costs.power:
        raise Refusal("The site file has no power formula.", "Add [costs.power], or use the fixed sum.")
    by_formula = by_formula or costs.electricity_per_month is None
    return {
        "currency": costs.currency,
        "prices_as_of": costs.prices_as_of,
        "gpus": costs.gpus,
        "electricity": "formula" if by_formula else "fixed",
        **Comparison(costs, use, by_formula).figures(months),
        "band": [Comparison(costs, edge, by_formula).figures(months) for edge in BAND],
        **_reliability(measured_days),
    }


def totals(figures: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """For each month: its number, own hardware, then each offer."""
    return list(
        zip(range(1, len(figures["own"]) + 1), figures["own"], *figures["cloud"].values(), strict=True)
    )


def costs_csv(costs: Costs, figures: Mapping[str, Any]) -> str:
    given = ["currency", "prices_as_of", "usage"]
    heading = ["month", "Own hardware", *(offer.name for offer in costs.cloud.values()), *given]
    return as_csv([heading, *([*row, *(figures[key] for key in given)] for row in totals(figures))])


def measured_use(usage: Mapping[str, Any]) -> float | None:
    """From a usage report. None while no GPU job has run."""
    share = usage["capacity_used"]
    return min(1, share) if usage["gpu_hours"] and share is not None else None


def _reliability(days: int | None) -> dict[str, Any]:
    is_too_early, caveat = days is not None and days < DAYS_FOR_A_VERDICT, None
    if days is not None and days < MEASURED_DAYS:
        caveat = f"The use has been measured on only {count(days, 'day')}. " + (
            f"That is too early for a verdict, which needs {DAYS_FOR_A_VERDICT}. Give the use that you expect."
            if is_too_early
            else "Terms and holidays differ, so the verdict holds only if the use stays the same."
        )
    return {
        "usage_is_measured": days is not None,
        "measured_days": days,
        "is_too_early": is_too_early,
        "caveat": caveat,
    }
