"""JupyterHub's single-user server, with what gpudesk adds to it."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import threading
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jupyterhub.singleuser.extension import JupyterHubSingleUser

from gpudesk.adapters.slurm.job_request import STARTING_MARK
from gpudesk.core import oauth_state
from gpudesk.core.clock import SYSTEM_CLOCK
from gpudesk.core.job_config import NOTEBOOKS_AUTHORITY, JobConfig
from gpudesk.core.periodic import Duty, repeat
from gpudesk.core.threads import in_own_thread
from gpudesk_notebook.home import scratch, shared_folders, welcome
from gpudesk_notebook.home.personal_files import PersonalFiles
from gpudesk_notebook.job import job_folder
from gpudesk_notebook.kernels import sessions
from gpudesk_notebook.kernels.manager import KernelManager
from gpudesk_notebook.on_demand.plots import ToEditor
from gpudesk_notebook.on_demand.temporary_files import TemporaryFiles
from gpudesk_notebook.server import agent, assignment_link
from gpudesk_notebook.server.editor import Editor, ParkHandler, TerminalHandler
from gpudesk_notebook.server.ending import Ending, EndingHandler
from gpudesk_notebook.server.enrolment import Enrolment, Rejected
from gpudesk_notebook.server.guest_access import GuestAccess
from gpudesk_notebook.server.lab_socket import LabSocket
from gpudesk_notebook.server.outputs import Outputs
from gpudesk_notebook.server.variables import Variables
from gpudesk_notebook.status.api_client import ApiClient
from gpudesk_notebook.status.sampler import Sampler
from gpudesk_notebook.tools import plots, vs_code, web_apps
from gpudesk_notebook.tools.background_run import RunHandler

LAB_EXTENSIONS = Path(__file__).parents[1] / "lab"
TRUST_HUB_SECONDS = 60
GUEST_SECONDS = 10
TIME_LEFT_SECONDS = 1
OUTPUT_SECONDS = 1
PARK_SECONDS = 1
DATABASE_SECONDS = 60
LARGEST_MESSAGE = 500 * 2**20
NEWS_PLUGIN = "@jupyterlab/apputils-extension:announcements"
GIT_PLUGINS = ["@jupyterlab/git", "nbdime-jupyterlab"]
# These come with nbgrader, and would offer a second way to hand in, which leads nowhere.
NBGRADERS_SERVERS = [
    "notebook",
    *(
        f"nbgrader.server_extensions.{name}"
        for name in ("formgrader", "validate_assignment", "assignment_list", "course_list")
    ),
]
NBGRADER, NOTEBOOK_7 = "@jupyter/nbgrader", "@jupyter-notebook/lab-extension"
NBGRADERS_PLUGINS = ["assignment-list", "course-list", "formgrader", "menu", "validate-assignment"]
REPORT_SECONDS = 3
# The site's Jupyter configuration files can set each of these otherwise.
DEFAULTS = {
    ("ServerApp", "kernel_spec_manager_class"): "gpudesk_notebook.kernels.manager.KernelSpecManager",
    ("ServerApp", "session_manager_class"): "gpudesk_notebook.kernels.sessions.SessionManager",
    ("ServerApp", "contents_manager_class"): "gpudesk_notebook.server.contents.ContentsManager",
    (
        "ServerApp",
        "kernel_websocket_connection_class",
    ): "gpudesk_notebook.outputs.connection.KernelConnection",
    # Otherwise a folder with anything in it cannot be deleted to make room.
    ("FileContentsManager", "always_delete_dir"): True,
    # A kernel's output is signed but not secret: on a port, anyone on the node could subscribe to it.
    ("KernelManager", "transport"): "ipc",
    # Nodes seldom reach the internet, and users cannot install into the server's environment.
    ("LabApp", "extension_manager"): "readonly",
    ("LabApp", "news_url"): None,
    ("LabApp", "check_for_updates_class"): "jupyterlab.NeverCheckForUpdate",
    # The search runs npm, and nothing uses its result without this package.
    ("LanguageServerManager", "autodetect"): find_spec("jupyterlab_lsp") is not None,
}


class NotebookServer(JupyterHubSingleUser):
    enrolment: Enrolment
    job_config: JobConfig
    personal: PersonalFiles
    ending: Ending

    @classmethod
    def make_serverapp(cls, **settings: Any) -> Any:
        server = super().make_serverapp(**settings)
        find_installed = server.find_server_extensions

        def find_wanted() -> None:
            # After the site's own configuration, which may switch them on.
            server.jpserver_extensions = dict.fromkeys(NBGRADERS_SERVERS, False) | server.jpserver_extensions
            find_installed()

        server.find_server_extensions = find_wanted
        return server

    def load_config_file(self) -> None:
        self.welcome = welcome.place(Path.home(), self.job_config["welcome"])
        if self.welcome:
            os.environ.setdefault("JUPYTERHUB_DEFAULT_URL", f"/lab/tree/{self.welcome}")
        self.config.LabApp.extra_labextensions_path.append(str(LAB_EXTENSIONS))
        self.config.MappingKernelManager.kernel_manager_class = (
            "gpudesk_notebook.kernels.manager.KernelManager"
        )
        # Someone who has lost their access is turned away this soon after the hub knows.
        self.config.HubAuth.cache_max_age = TRUST_HUB_SECONDS
        self.serverapp.config.ServerProxy.servers.update(plots.proxy_entries() | vs_code.proxy_entries())
        defaults = {**DEFAULTS, ("LabApp", "labextensions_path"): self.personal.lab_extensions}
        for (section, key), value in defaults.items():
            if key not in self.serverapp.config[section]:
                self.config[section][key] = value
        for (section, key), value in self.personal.settings.items():
            self.config[section][key] = value
        self.config.ServerApp.terminado_settings = self._terminal_settings()
        self.config.ServerApp.tornado_settings = {
            "websocket_max_message_size": LARGEST_MESSAGE,
            **self.serverapp.tornado_settings,
        }
        super().load_config_file()
        if self.job_config.get("has_editor"):
            self._admit_editor()

    def _admit_editor(self) -> None:
        """As a client only. Among the servers that this job trusts, another notebook could pass for the hub."""
        clients = job_folder.path("tls-clients.crt")
        clients.write_text(
            "\n".join(job_folder.path(name).read_text() for name in ("tls-ca.crt", NOTEBOOKS_AUTHORITY))
        )
        self.config.ServerApp.client_ca = str(clients)
        # The editor records all output, and limits what goes to browsers.
        self.config.ZMQChannelsWebsocketConnection.limit_rate = False
        self.serverapp.update_config(self.config)

    def _terminal_settings(self) -> dict[str, Any]:
        given = self.personal.settings.get(
            ("ServerApp", "terminado_settings"), self.serverapp.terminado_settings
        )
        shell = given.get("shell_command", [])
        words = shlex.split(shell) if isinstance(shell, str) else shell
        return {**given, "shell_command": [*job_folder.module_command("tools.terminal"), *words]}

    async def check_hub_version(self) -> None:
        """The original ends the server if the hub is down for a minute. The hub checks versions too."""

    def initialize_settings(self) -> None:
        api = ApiClient(self.job_config["portal_url"], self.hub_auth, self.hub_http_client_opts)
        self.sampler = Sampler(self.serverapp, api, self.job_config, lambda reason: self.ending.end(reason))
        self.sampler.status.remarks = self.personal.remarks
        sessions.offer_cloudpickle()
        self.variables = Variables(self.serverapp, self.sampler)
        self.outputs = Outputs(self.serverapp, self.sampler.status)
        NotebookServer.ending = Ending(
            self.serverapp, self.sampler, self.personal.databases, self.variables, self.outputs
        )
        self._guests = GuestAccess(self.serverapp.identity_provider)
        notice = {"ending": self.ending, "hub_fingerprint": self.enrolment.fingerprint}
        # Outside the server's own path, where the proxy sends nothing.
        route = ("/gpudesk/ending", EndingHandler, {**notice, "job_id": self.sampler.status.job_id})
        self.serverapp.web_app.add_handlers(".*$", [route])
        self.handlers.append(("/gpudesk/socket", LabSocket, {"extension": self}))
        self.handlers.extend(web_apps.ROUTES)
        self.vs_code = vs_code.VsCode(self.sampler.note_use, is_editor="editor" in self.job_config)
        self.handlers.extend(self.vs_code.routes())
        self.handlers.append(("/gpudesk/run", RunHandler, {"options": self.job_config["run_options"]}))
        self.handlers.append((assignment_link.ROUTE, assignment_link.Handler, {"sampler": self.sampler}))
        if config := self.job_config.get("editor"):
            editor = self.ending.editor = Editor(self.serverapp, self.sampler, config)
            KernelManager.gpu_job = editor.job
            self.serverapp.session_manager.hand_over = self.variables.hand_over
            self.handlers.append(("/gpudesk/park", ParkHandler, {"editor": editor}))
            self.handlers.append(("/gpudesk/terminal", TerminalHandler))
        elif self.sampler.has_editor:
            files = self.ending.temporary_files = TemporaryFiles(self.job_config["session"])
            parts = {"variables": self.variables, "files": files}
            self.handlers.append(("/gpudesk/save", agent.SaveHandler, parts))
            self.handlers.append(("/gpudesk/hand-over/(.+)", agent.HandOverHandler, parts))
        self.plots = [] if self.sampler.has_editor else [plots.PlotServer(name) for name in plots.TITLES]
        self.plots_to_editor = ToEditor(self.sampler.tell_tabs)

    def initialize(self, args: Any = None) -> None:
        super().initialize(args)
        oauth_state.keep_tabs_apart(self.serverapp.identity_provider.hub_auth)
        settings = self.serverapp.web_app.settings
        hubs_hook, has_git = settings["page_config_hook"], shutil.which("git")
        servers = self.serverapp.jpserver_extensions
        has_formgrader = any(servers.get(name) for name in NBGRADERS_SERVERS[1:])
        # Staff keep the side panel that marks cells.
        unused = [NBGRADER] * (not (has_formgrader or self.job_config["teaches"]))
        unused += [NOTEBOOK_7] * (not servers.get("notebook"))

        def add_to_page(handler: Any, page: dict[str, Any]) -> dict[str, Any]:
            page = {**hubs_hook(handler, page), "gpudeskWelcome": self.welcome or ""}
            page["gpudeskOnDemand"] = bool(self.ending.editor)
            page["gpudeskRuns"] = self.job_config["run_options"] is not None
            unwanted = [NEWS_PLUGIN] if self.serverapp.config.LabApp.get("news_url") is None else []
            unwanted += [] if has_git else GIT_PLUGINS
            unwanted += [] if has_formgrader else [f"{NBGRADER}:{name}" for name in NBGRADERS_PLUGINS]
            page["federated_extensions"] = [
                e for e in page["federated_extensions"] if e["name"] not in unused
            ]
            page["disabledExtensions"] = [*page.get("disabledExtensions", []), *unwanted]
            return page

        settings["page_config_hook"] = add_to_page

    async def _start_jupyter_server_extension(self, serverapp: Any) -> None:
        loop = asyncio.get_running_loop()
        self.sampler.publish()
        if (folders := self.job_config["folders"]) is not None and not self.sampler.has_editor:
            folders |= {"scratch": os.environ.get(scratch.FOLDER, "")}
            in_own_thread(lambda: shared_folders.link(Path.home(), folders))
        for program in self.plots:
            program.wait_for_visitor()
        if self.ending.editor:
            await self.ending.editor.listen_for_terminals()
        elif self.sampler.has_editor:
            self.plots_to_editor.listen()
        loop.add_signal_handler(signal.SIGTERM, self.ending.on_sigterm)
        loop.add_signal_handler(signal.SIGUSR1, self._on_warning)
        # A daemon, because it may wait for minutes while the hub is down.
        threading.Thread(target=self._announce, args=[loop], daemon=True).start()

    async def stop_extension(self) -> None:
        KernelManager.is_job_ending = True
        for program in self.plots:
            program.stop()
        self.vs_code.stop()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.sampler.save_report(), REPORT_SECONDS)
        await self.outputs.close()
        await self._save_databases()
        await super().stop_extension()

    def _announce(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            self.enrolment.call("ready", port=self.serverapp.port)
        except Rejected as rejection:
            self.log.critical("%s", rejection)
            loop.call_soon_threadsafe(self.serverapp.stop)
        else:
            job_folder.path(STARTING_MARK).unlink(missing_ok=True)
            # The hub is about to check on the server, and importing nvitop would hold that up.
            time.sleep(0.3)
            self._repeating = asyncio.run_coroutine_threadsafe(self._repeat_duties(), loop)

    async def _repeat_duties(self) -> None:
        duties = [
            *self.sampler.duties(),
            Duty("save the variables in time", self.variables.save_if_time_is_short, TIME_LEFT_SECONDS),
            Duty("save the outputs", self.outputs.save_what_is_due, OUTPUT_SECONDS),
            Duty("save the history and the trusted notebooks", self._save_databases, DATABASE_SECONDS),
        ]
        if editor := self.ending.editor:
            duties.append(Duty("give an idle GPU back", editor.park_if_idle, PARK_SECONDS))
        guests = Duty("check the guests' access", self._guests.check, GUEST_SECONDS)
        duties.append(agent.duty(self) if self.sampler.has_editor else guests)
        await asyncio.gather(*(repeat(duty, SYSTEM_CLOCK, self.log) for duty in duties))

    async def _save_databases(self) -> None:
        await asyncio.to_thread(self.personal.databases.save)

    def _on_warning(self) -> None:
        self._asking_why = asyncio.ensure_future(self.sampler.ask_why_warned())
