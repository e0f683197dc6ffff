"""The named places at which features add to gpudesk, and meet each other. Each is a field of `Feature`."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Generic, TypeVar

from gpudesk.adapters.slurm.jobs import Job
from gpudesk.core.feature import parts
from gpudesk.core.periodic import Duty
from gpudesk.core.settings.site import BaseSite
from gpudesk.core.verdict import Check
from gpudesk.policy.records import Records
from gpudesk.runtime.worker import Action, Worker

T = TypeVar("T")


class Hook(Generic[T]):
    def __init__(self, field: str) -> None:
        self._field = field

    def of(self, site: BaseSite) -> list[T]:
        """In the order of the features."""
        return parts(site.features, self._field)


# Any stands for the feature's own subclass of BaseSite.
ACTIONS = Hook[Mapping[str, Action]]("actions")
DUTIES = Hook[Callable[[Worker], Iterable[Duty]]]("duties")
CHECKS = Hook[Callable[[Any], Iterable[Check]]]("checks")
LINKS = Hook[Callable[[Any, str, Collection[str], Records], Mapping[str, str]]]("links")
"""Given a user and their groups: the titles of the pages that are open to them, by address."""
ROUTES = Hook[Callable[[Any], Iterable[Any]]]("routes")
BEFORE_RESUME = Hook[Callable[[Worker, str], Awaitable[None]]]("before_resume")
PAY_EXTENSION = Hook[Callable[[Worker, Job, int], AbstractAsyncContextManager[int]]]("pay_extension")
"""Given the minutes that fit, it yields those that are paid for. The time limit is set inside it."""
