"""A platform's Names and Roles, and its Assignment and Grade Services. Its calls block."""

import contextlib
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Self

import requests
from pydantic import BaseModel, ValidationError
from pylti1p3.assignments_grades import AssignmentsGradesService
from pylti1p3.exception import LtiException, LtiServiceException
from pylti1p3.grade import Grade
from pylti1p3.lineitem import LineItem
from pylti1p3.names_roles import NamesRolesProvisioningService
from pylti1p3.service_connector import ServiceConnector
from pylti1p3.utils import add_param_to_url

from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.features.courses.assignments.store import Assignment
from gpudesk.features.courses.lti import connection, keys
from gpudesk.features.courses.lti.settings import Platform, PlatformSite
from gpudesk.runtime.worker import Worker

PAGE, MOST_PAGES = 100, 1000
CREATE_COLUMNS = "https://purl.imsglobal.org/spec/lti-ags/scope/lineitem"


class Member(BaseModel, coerce_numbers_to_str=True):
    user_id: str
    roles: list[str]
    status: str = "Active"
    email: str | None = None
    name: str | None = None
    given_name: str | None = None
    family_name: str | None = None

    @property
    def is_student(self) -> bool:
        """Canvas lists a test student."""
        is_staff = connection.has_role(self.roles, "Instructor", "Administrator")
        is_real = not any(role.endswith("#TestUser") for role in self.roles)
        return (
            self.status == "Active"
            and connection.has_role(self.roles, "Learner")
            and is_real
            and not is_staff
        )


class Services(ServiceConnector):
    """For one round of requests, which its tokens outlast."""

    def __init__(self, platform: Platform, private_key: str, public_key: str) -> None:
        registration = connection.configuration(platform).find_registration(platform.issuer)
        registration.set_tool_private_key(private_key).set_tool_public_key(public_key)
        super().__init__(registration, connection.Session())
        self.name, self._tokens = platform.name, dict[str, str]()

    @classmethod
    async def of(cls, worker: Worker, name: str) -> Self:
        if not (platform := PlatformSite.of(worker.site).lti.get(name)):
            raise Refusal(f"The site no longer has the platform {name}.", "Ask the administrator.")
        return cls(platform, *await keys.key_pair(worker))

    def _get_cached_access_token(self, scope_key: str) -> str | None:
        return self._tokens.get(scope_key)

    def _cache_access_token(self, scope_key: str, access_token: str, expires_in: float) -> None:
        self._tokens[scope_key] = access_token

    def get_paginated_data(self, *arguments: Any, **options: Any) -> Any:
        pages = super().get_paginated_data(*arguments, **options)
        yield from islice(pages, MOST_PAGES)
        if next(pages, None):
            raise ValueError("no last page")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except LtiServiceException as error:
            status = error.response.status_code
            is_about_token = error.response.url == self._registration.get_auth_token_url()
            if is_about_token and status < 500:
                cause = f"{self.name} does not take the hub's key (HTTP {status})."
                raise Unavailable(cause, "Ask the administrator to check its registration.") from None
            if status >= 500 or status in (401, 429):
                raise Unavailable(
                    f"{self.name} is not ready (HTTP {status}).", "This is tried again."
                ) from None
            raise Refusal(
                f"{self.name} has refused this (HTTP {status}).", "Check the tool's settings there."
            ) from None
        except requests.RequestException:
            raise Unavailable(f"{self.name} gave no usable answer.", "This is tried again.") from None
        except (LtiException, ValidationError, AttributeError, KeyError, TypeError, ValueError):
            cause = f"The answer of {self.name} is not what LTI 1.3 prescribes, or it grants too little."
            raise Unavailable(cause, "Check the tool's settings there.") from None

    def members(self, claim: Any) -> list[Member]:
        """All of them, or none: half a list would drop the other half."""
        with self._explained():
            service, found = NamesRolesProvisioningService(self, claim), list[Member]()
            address: str | None = add_param_to_url(claim["context_memberships_url"], "limit", str(PAGE))
            for _ in range(MOST_PAGES):
                page = service.get_nrps_data(address)
                body: Any = page["body"]
                found += map(Member.model_validate, body["members"])
                if not (address := page["next_page_url"]):
                    return found
            raise ValueError("no last page")

    def column_for(self, claim: Any, assignment: Assignment) -> LineItem:
        """The link's own, or else one that is looked for before it is made, so that a lost reply makes no second."""
        with self._explained():
            if claim.get("lineitem"):
                return LineItem().set_id(claim["lineitem"])
            # Open edX takes only a whole number. Each score names the true maximum.
            column = (
                LineItem().set_label(assignment.title).set_score_maximum(math.ceil(assignment.most_points))
            )
            column.set_resource_id(assignment.full_name).set_tag("gpudesk")
            return AssignmentsGradesService(self, claim).find_or_create_lineitem(
                column, find_by="resource_id"
            )

    def put_grade(
        self, claim: Any, column: LineItem, subject: str, points: float | None, most: float
    ) -> None:
        """It takes the place of the last. Comments stay here, as Canvas would add one for each try."""
        grade = (
            Grade().set_user_id(subject).set_timestamp(datetime.now(UTC).isoformat(timespec="milliseconds"))
        )
        grade.set_activity_progress("Completed").set_grading_progress("FullyGraded")
        if points is not None:
            grade.set_score_given(points).set_score_maximum(most)
        with self._explained():
            AssignmentsGradesService(self, claim).put_grade(grade, column)
