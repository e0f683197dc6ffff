"""The way to a platform, for PyLTI1p3. Its calls block."""

from typing import Any

import requests
from pylti1p3.tool_config.dict import ToolConfDict

from gpudesk.features.courses.lti.settings import Platform

SECONDS = 20


class Session(requests.Session):
    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        options["timeout"] = SECONDS
        return super().request(*arguments, **options)


def configuration(platform: Platform) -> ToolConfDict:
    return ToolConfDict(
        {
            platform.issuer: {
                "client_id": platform.client_id,
                "deployment_ids": platform.deployment_ids,
                "auth_login_url": platform.login_url,
                "auth_token_url": platform.token_url,
                "key_set_url": platform.keys_url,
            }
        }
    )


def has_role(roles: Any, *names: str) -> bool:
    """In the course, and not in the institution. A platform may leave a role's prefix out."""
    prefix = "http://purl.imsglobal.org/vocab/lis/v2/membership#"
    return isinstance(roles, list) and any(str(role).removeprefix(prefix) in names for role in roles)
