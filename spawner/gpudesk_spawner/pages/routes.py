"""The pages' addresses, below /hub."""

from gpudesk_spawner.pages import lti
from gpudesk_spawner.pages.applications import ApplicationsPage
from gpudesk_spawner.pages.connect import ConnectPage
from gpudesk_spawner.pages.courses import CourseLink, Invitation
from gpudesk_spawner.pages.gpu_job import GpuJobApi
from gpudesk_spawner.pages.guests import GuestsPage
from gpudesk_spawner.pages.help import HelpPage
from gpudesk_spawner.pages.launch import ChosenCard, LaunchPage
from gpudesk_spawner.pages.login import ChangePasswordPage, LoginPage
from gpudesk_spawner.pages.person import PersonPage
from gpudesk_spawner.pages.rules import RulesPage
from gpudesk_spawner.pages.runs import JobPage, Log, LogDownload, RunsPage

ROUTES: list[tuple[str, type]] = [
    ("/login", LoginPage),
    ("/change-password", ChangePasswordPage),
    ("/rules", RulesPage),
    ("/help(?:/(.*))?", HelpPage),
    ("/course/([a-z0-9-]+)(?:/([a-z0-9-]+))?", CourseLink),
    ("/lti/login", lti.LoginPage),
    ("/lti/launch", lti.LaunchPage),
    ("/lti/link", lti.LinkPage),
    ("/lti/keys", lti.KeysPage),
    ("/invite", Invitation),
    ("/guests", GuestsPage),
    ("/applications", ApplicationsPage),
    ("/connect", ConnectPage),
    ("/history", PersonPage),
    ("/people/([^/]{1,255})", PersonPage),
    ("/runs", RunsPage),
    ("/(runs|notebooks)/([a-z0-9.-]{1,80})", JobPage),
    ("/runs/([0-9]{1,9})/log", Log),
    ("/runs/([0-9]{1,9})/download", LogDownload),
    ("/api/gpudesk/gpu-job", GpuJobApi),
    ("/chosen-card", ChosenCard),
    ("/spawn", LaunchPage),
    ("/spawn/([^/]+)", LaunchPage),
    ("/spawn/([^/]+)/([^/]+)", LaunchPage),
]
