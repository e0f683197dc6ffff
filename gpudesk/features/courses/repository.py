"""The address of a course's Git repository, and the credential of a private one."""

import asyncio
import json
import re
import secrets
from typing import Any
from urllib.parse import urlsplit

from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.core.settings.site import BaseSite
from gpudesk.features.courses import git, kept_files
from gpudesk.features.courses import store as courses
from gpudesk.features.courses.store import CourseRow
from gpudesk.runtime.worker import Worker

MATERIAL = "repository"
"""The short name of the material that holds a private one's files."""
LOOPBACK = ("localhost", "127.0.0.1", "::1")


async def checked(
    site: BaseSite, old: CourseRow | None, address: str, token: str, is_sure: bool
) -> dict[str, Any] | None:
    """The course's `repository`. A token stays as long as the address does."""
    if not address:
        return None
    if not re.fullmatch(r"(https?|git)://[^\s/@\[\]]+/\S*[^\s/]/?", address):
        raise Refusal(
            "The material is not the address of a Git repository.",
            "Give one like https://git.example.edu/ml/exercises, without a password.",
        )
    if old and old.material == address and not token:
        return old.repository
    if token and not (address.startswith("https:") or urlsplit(address).hostname in LOOPBACK):
        raise Refusal("Over that address, anyone on the way could read the token.", "Give one with https://.")
    # GitHub, GitLab and Gitea take any name with a personal token.
    credential = token if ":" in token or not token else f"oauth2:{token}"
    try:
        await asyncio.to_thread(git.head_of, address, credential)
    except Unavailable as problem:
        if token:
            raise Refusal(problem.cause, problem.next_step) from None
        if not is_sure:
            raise Refusal(
                problem.cause, 'Check the address. If the nodes reach it, tick "The address is right".'
            ) from None
    if not token:
        return None
    # With a random part, as the portal sees the checksum.
    secret = json.dumps([credential, secrets.token_hex(16)]).encode()
    return {"credential": await asyncio.to_thread(kept_files.keep, site, secret), "commit": "", "problem": ""}


async def forget_unused(worker: Worker, repository: dict[str, Any] | None) -> None:
    """The credential, unless a copy of the course has it too."""
    used = [course.repository["credential"] for course in await worker.db(courses.every) if course.repository]
    if repository and repository["credential"] not in used:
        await asyncio.to_thread(kept_files.forget, worker.site, repository["credential"])
