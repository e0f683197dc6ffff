"""Starts a kernel with the user's own settings and packages or, if it dies of one of them, without that one."""

import asyncio
import contextlib
import os
import queue
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any, ClassVar

from jupyter_client import kernelspec
from jupyter_core.paths import jupyter_path
from jupyter_server.services.kernels.kernelmanager import ServerKernelManager
from traitlets import observe, validate

from gpudesk.features.environments import user_packages
from gpudesk_notebook.home import databases, jupyter_settings, login_file
from gpudesk_notebook.home.login_file import Login
from gpudesk_notebook.job import data_sets, job_folder, python_path
from gpudesk_notebook.kernels import calls, default_python, sessions
from gpudesk_notebook.on_demand.gpu_job import GpuJob
from gpudesk_notebook.on_demand.provisioner import RelayProvisioner
from gpudesk_notebook.on_demand.relay import Relay
from gpudesk_notebook.outputs.runner import Runner
from gpudesk_notebook.variables import notebook_file

# A kernel that is merely slow is left to go on.
PATIENCE_SECONDS = 20
POLL_SECONDS = 0.1
IPYTHON_FILES = ("ipython*config.*", "startup/*.*py")


class KernelSpecManager(kernelspec.KernelSpecManager):
    @property
    def kernel_dirs(self) -> list[str]:  # type: ignore[override]
        """Jupyter's own list fails as a whole if one folder cannot be opened."""
        folders = [*jupyter_path("kernels"), f"{Path.home()}/.ipython/kernels"]
        return [folder for folder in folders if os.access(f"{folder}/", os.R_OK | os.X_OK)]


class KernelManager(ServerKernelManager):
    last_worked: ClassVar[float] = 0
    """A kernel's own `last_activity` will not do: a live panel renews it every few seconds."""
    left_out: ClassVar[dict[str, str]] = {}
    """What the latest default kernel had to start without, in the user's words."""
    is_job_ending: ClassVar[bool] = False
    own_calls = 0
    """Those of gpudesk's that are under way, which are no work of the user's."""
    worked_at: float = 0
    was_interrupted = False
    """By gpudesk, in the cell that runs now."""
    runner: Runner | None = None
    serves: dict[str, str] | None = None
    """The path, name and type of its session."""
    gpu_job: ClassVar[GpuJob | None] = None
    """In an editor."""

    @property
    def is_relayed(self) -> bool:
        return bool(self.gpu_job) and self.kernel_name != default_python.WITHOUT_GPU

    @property
    def relay(self) -> Relay | None:
        return self.provisioner.relay if isinstance(self.provisioner, RelayProvisioner) else None

    async def _async_pre_start_kernel(self, **options: Any) -> Any:
        if self.gpu_job and self.is_relayed and not self.provisioner:
            self.kernel_id = self.kernel_id or options.pop("kernel_id")
            self.provisioner = RelayProvisioner(
                kernel_id=self.kernel_id, kernel_spec=self.kernel_spec, parent=self
            )
            self.provisioner.job = self.gpu_job
        return await super()._async_pre_start_kernel(**options)

    @validate("execution_state")
    def _stay_busy(self, proposal: Any) -> Any:
        """Jupyter calls a kernel idle as soon as it has answered a widget, which it can do while a cell runs."""
        return "busy" if proposal.value == "idle" and self.runner and self.runner.running else proposal.value

    @observe("execution_state")
    def _note_work(self, change: Any) -> None:
        if "busy" in (change.old, change.new):
            self.worked_at = time.time()
            if not self.own_calls:
                KernelManager.last_worked = self.worked_at
            self.was_interrupted = False

    def close_runner(self, why: str) -> None:
        if self.runner:
            self.runner.close(why)
            self.runner = None

    async def _give_up_variables(self) -> None:
        """A save that is under way in the GPU job would bring them back."""
        async with self.gpu_job.saving if self.gpu_job and self.is_relayed else contextlib.nullcontext():
            await asyncio.to_thread(sessions.start_fresh, str(self.kernel_id))

    async def restart_kernel(self, now: bool = False, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        self.close_runner(
            "the kernel died, perhaps for lack of memory" if now else "the kernel was restarted"
        )
        # `now` is for a kernel that has died, whose saved variables may still be wanted.
        if not now:
            await self._give_up_variables()
        await super().restart_kernel(now, *arguments, **options)

    async def shutdown_kernel(self, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        self.close_runner("the kernel was shut down")
        if not KernelManager.is_job_ending:
            await self._give_up_variables()
        await super().shutdown_kernel(*arguments, **options)

    async def _async_cleanup_resources(self, restart: bool = False) -> None:
        # Another tab may have run a cell while the process was ending.
        self.close_runner("the kernel has ended")
        await super()._async_cleanup_resources(restart)

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        command = super().format_kernel_cmd(extra_arguments)
        if "ipykernel_launcher" in command:
            command.append(f"--HistoryManager.hist_file={os.environ[databases.HISTORY]}")
            if default_python.MAGIC not in command:
                command.append(default_python.MAGIC)
            if command[0] != sys.executable:
                command = python_path.with_this_package(command)
        assert self.kernel_spec
        return command if self.kernel_spec.metadata.get("gpudesk_image") else data_sets.command(command)

    async def _async_launch_kernel(self, kernel_cmd: list[str], **settings: Any) -> None:
        async def launch(without: Mapping[str, str]) -> None:
            env = self._environment(settings["env"], login, without)
            await super(KernelManager, self)._async_launch_kernel(kernel_cmd, **{**settings, "env": env})

        if self.is_relayed:
            await super()._async_launch_kernel(kernel_cmd, **settings)
            return
        login = login_file.saved()
        suspects = self._suspects(kernel_cmd, login)
        tries = [{}, *({kind: words} for kind, words in suspects.items()), *[suspects] * (len(suspects) > 1)]
        for without in tries if suspects else ():
            await launch(without)
            if not await self._dies_at_start():
                break
            assert self.provisioner
            await self.provisioner.wait()
        else:
            without = {}
            await launch(without)
        if without or self.kernel_name == "python3":
            KernelManager.left_out = without

    def _suspects(self, command: list[str], login: Login) -> dict[str, str]:
        found = {}
        if login.changes:
            causes = [f"what ~/{Path(login.file).name} sets"] if login.file else []
            found["login"] = " or ".join(causes + ["your modules"] * bool(login.modules))
        profile = login.ipython_folder / "profile_default"
        with contextlib.suppress(OSError):
            if "ipykernel_launcher" in command and any(any(profile.glob(files)) for files in IPYTHON_FILES):
                found["ipython"] = "the files in ~/.ipython/profile_default"
            if self.kernel_name == "python3" and user_packages.has_any(default_python.packages_name()):
                found["packages"] = "the packages that you installed"
        return found

    def _environment(
        self, given: Mapping[str, str], login: Login, without: Mapping[str, str]
    ) -> dict[str, str]:
        assert self.kernel_spec
        # Jupyter has filled the kernel's own variables in from the server's, which lack the login file's.
        own = self.kernel_spec.env or {}
        env = {n: v for n, v in given.items() if n not in own} | {
            n: os.environ[n] for n in own.keys() & os.environ
        }
        env[notebook_file.VARIABLE] = str(sessions.file_of(str(self.kernel_id)).path)
        if "login" not in without:
            env = login.environment(env)
        if "ipython" in without or jupyter_settings.is_unusable(login.ipython_folder):
            env["IPYTHONDIR"] = str(job_folder.path("ipython"))
        if "packages" in without:
            env[user_packages.LEAVE_OUT] = "1"
        return env | {name: Template(value).safe_substitute(env) for name, value in own.items()}

    async def _dies_at_start(self) -> bool:
        client, deadline = calls.separate_client(self), time.monotonic() + PATIENCE_SECONDS
        try:
            client.kernel_info()
            while await self._async_is_alive():
                with contextlib.suppress(queue.Empty):
                    await client.shell_channel.get_msg(timeout=POLL_SECONDS)
                    return False
                if time.monotonic() > deadline:
                    return False
            return True
        finally:
            client.shell_channel.stop()
