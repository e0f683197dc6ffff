"""The pages' addresses, below /hub."""

from gpudesk_spawner.pages.applications import ApplicationsPage
from gpudesk_spawner.pages.courses import CourseLink, Invitation
from gpudesk_spawner.pages.gpu_job import GpuJobApi
from gpudesk_spawner.pages.guests import GuestsPage
from gpudesk_spawner.pages.help import HelpPage
from gpudesk_spawner.pages.launch import LaunchPage
from gpudesk_spawner.pages.login import ChangePasswordPage, LoginPage
from gpudesk_spawner.pages.rules import RulesPage

ROUTES: list[tuple[str, type]] = [
    ("/login", LoginPage),
    ("/change-password", ChangePasswordPage),
    ("/rules", RulesPage),
    ("/help(?:/(.*))?", HelpPage),
    ("/course/([a-z0-9-]+)", CourseLink),
    ("/invite", Invitation),
    ("/guests", GuestsPage),
    ("/applications", ApplicationsPage),
    ("/api/gpudesk/gpu-job", GpuJobApi),
    ("/spawn", LaunchPage),
    ("/spawn/([^/]+)", LaunchPage),
    ("/spawn/([^/]+)/([^/]+)", LaunchPage),
]
