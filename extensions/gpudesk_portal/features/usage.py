"""The pages on the cluster's use and its cost. Each also answers as CSV and as JSON."""

import contextlib
from datetime import date, datetime
from typing import Any
from urllib.parse import urlencode

from gpudesk.app.site import Site
from gpudesk.core.errors import NotAllowed, Refusal
from gpudesk.core.periods import DAY, Period, read_period
from gpudesk.core.wording import with_decimal_point
from gpudesk.features.usage import costs
from gpudesk.features.usage.report import EVERYONE, WEEKDAYS, Scope, hours_in_words, usage_csv, wait_in_words
from gpudesk.features.usage.settings import UsageSite
from gpudesk.features.usage.stored_report import bring_up_to_date, stored_report
from gpudesk.policy.allowances import Allowance, allowances
from gpudesk_portal.page import Page, routes_of

# However many look, the worker is asked to read Slurm's accounting no more often than this.
FRESH_SECONDS = 20
PATIENCE_SECONDS = 6


class ReportPage(Page):
    @property
    def today(self) -> date:
        return self.portal.clock.today(self.site.zone)

    def given(self, name: str) -> str:
        return self.get_query_argument(name, "")

    async def report(self, period: Period, scope: Scope) -> dict[str, Any]:
        await self.portal.save_samples()
        await bring_up_to_date(self.site, self.portal.engine, self.name, FRESH_SECONDS, PATIENCE_SECONDS)
        return await self.db(stored_report, self.site, period, scope)

    def as_csv(self, figures: dict[str, Any]) -> str:
        raise NotImplementedError

    def period_in_name(self, figures: dict[str, Any]) -> str:
        return str(self.today)

    def choices(self) -> dict[str, Any]:
        """What the page's form needs, also after a refusal."""
        return {"given": self.given, "link": self._link, "hours": hours_in_words}

    async def get(self, **_: str) -> None:
        try:
            facts = await self.facts()
        except Refusal as refusal:
            self.set_status(refusal.status)
            self.draw(self.template, error=str(refusal), **self.choices())
            return
        if self.given("format") == "json" and facts["figures"]:
            self.finish(facts["figures"])
        elif self.given("format") == "csv" and facts["figures"]:
            self.set_header("Content-Type", "text/csv; charset=utf-8")
            name = f"{self.section}-{self.period_in_name(facts['figures'])}.csv"
            self.set_header("Content-Disposition", f'attachment; filename="{name}"')
            self.finish(self.as_csv(facts["figures"]).encode("utf-8-sig"))
        else:
            self.draw(self.template, **self.choices(), **facts)

    def _link(self, **changes: object) -> str:
        return "?" + urlencode({name: self.given(name) for name in self.request.query_arguments} | changes)


class UsagePage(ReportPage):
    section, template = "usage", "usage.html"

    def _scopes(self) -> dict[str, tuple[str, Scope]]:
        """Those that this person may see, with their labels. The first is the default."""
        is_admin = self.site.is_admin(self.groups)
        return {
            **({"all": ("Everyone", EVERYONE)} if is_admin else {}),
            "me": ("Your own", Scope(user=self.name)),
            **{
                f"group:{name}": (f"The group {name}", Scope(group=name))
                for name in self.site.groups
                if is_admin
            },
            **{
                f"course:{course.name}": (f"{course.title} ({course.name})", Scope(course=course.name))
                for course in self.records.courses
                if is_admin or self.name in course.staff
            },
        } | self._person(is_admin)

    @property
    def _chosen(self) -> str:
        return f"user:{self.given('user').lower()}" if self.given("user") else self.given("of")

    def _person(self, is_admin: bool) -> dict[str, tuple[str, Scope]]:
        kind, _, name = self._chosen.partition(":")
        is_open = kind == "user" and name and (is_admin or name == self.name)
        return {self._chosen: (name, Scope(user=name))} if is_open else {}

    def choices(self) -> dict[str, Any]:
        today = self.today
        return super().choices() | {
            "scopes": {key: label for key, (label, _) in self._scopes().items()},
            "chosen": self._chosen,
            "today": today,
            "shortcuts": {f"{days} days": today - (days - 1) * DAY for days in (7, 30, 90, 365)},
        }

    async def facts(self) -> dict[str, Any]:
        scopes = self._scopes()
        if (of := self._chosen or next(iter(scopes))) not in scopes:
            raise NotAllowed("This use is not open to you.", "Choose one from the list.")
        period = read_period(self.given("from"), self.given("to"), self.today)
        figures = await self.report(period, scopes[of][1])
        return {
            "figures": figures,
            "allowances": await self._allowances() if figures["user"] == self.name else [],
            "as_of": figures["as_of"] and datetime.fromisoformat(figures["as_of"]).timestamp(),
            "is_by_day": period.is_by_day,
            "is_admin": self.site.is_admin(self.groups),
            "weekdays": WEEKDAYS,
            "wait": wait_in_words,
        }

    async def _allowances(self) -> list[Allowance]:
        limits = await self.portal.watcher.limits.recent(FRESH_SECONDS, patience=2)
        return allowances(self.site, self.name, self.groups, self.records, limits)

    def as_csv(self, figures: dict[str, Any]) -> str:
        return usage_csv(figures)

    def period_in_name(self, figures: dict[str, Any]) -> str:
        return f"{figures['from']}-to-{figures['to']}"


class CostPage(ReportPage):
    section, template = "cost", "cost.html"

    async def facts(self) -> dict[str, Any]:
        if not (prices := UsageSite.of(self.site).costs):
            return {"figures": None}
        percent, months = self._number("percent", 0, 100), self._number("months", 1, costs.MOST_MONTHS)
        if percent is None:
            year = Period(self.today - (costs.MEASURED_DAYS - 1) * DAY, self.today)
            measured = await self.report(year, EVERYONE)
            use, days, notice = costs.measured_use(measured), measured["capacity_days"], measured["notice"]
        else:
            use, days, notice = percent / 100, None, None
        by_formula = self.given("electricity") == "formula"
        months = int(months or costs.DEFAULT_MONTHS)
        figures = None if use is None else costs.compare(prices, use, months, by_formula, days)
        return {"figures": figures, "notice": notice, "totals": figures and costs.totals(figures)}

    def as_csv(self, figures: dict[str, Any]) -> str:
        return costs.costs_csv(costs.costs_of(UsageSite.of(self.site)), figures)

    def _number(self, name: str, lowest: int, highest: int) -> float | None:
        if not (text := self.given(name)):
            return None
        with contextlib.suppress(ValueError):
            if lowest <= (number := float(str(with_decimal_point(text)))) <= highest:
                return number
        raise Refusal(f"{text[:40]!r} will not do as {name}.", f"Give a number from {lowest} to {highest}.")


def routes(site: Site) -> list[Any]:
    return routes_of(UsagePage, CostPage)
