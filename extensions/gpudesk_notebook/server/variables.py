"""Has the kernels save their variables, and does what the buttons for saved variables ask."""

import asyncio
import contextlib
import time
from pathlib import Path
from typing import Any

from gpudesk.adapters.slurm import control
from gpudesk.adapters.slurm.command import NoAnswer as SlurmIsSilent
from gpudesk.adapters.slurm.command import Slurm
from gpudesk_notebook.kernels import calls, sessions
from gpudesk_notebook.status.sampler import Sampler
from gpudesk_notebook.tabs.messages import Kept, Outcome
from gpudesk_notebook.variables import sigterm, store

MOST_SECONDS = 300
STOP_SECONDS = 2
ROOM_SECONDS = 2
LEAD_SECONDS = 30
# A busy file server's pace.
BYTES_PER_SECOND = 50 * 2**20


class Variables:
    def __init__(self, server: Any, sampler: Sampler) -> None:
        self._server, self._sampler = server, sampler
        self._one_at_a_time = asyncio.Lock()
        self._saved_after = -1.0
        self._took_seconds: float | None = None

    def _kernels(self) -> dict[str, Any]:
        """By their notebooks' names."""
        manager = self._server.kernel_manager
        notebooks = {key: sessions.file_of(key).get("notebook") for key in manager.list_kernel_ids()}
        kernels = {notebook: manager.get_kernel(key) for key, notebook in notebooks.items() if notebook}
        return {notebook: kernel for notebook, kernel in kernels.items() if not kernel.is_relayed}

    async def background_work(self) -> list[str]:
        """What would be lost with the kernels, however well their variables were saved."""
        named = {kernel: Path(notebook).name for notebook, kernel in self._kernels().items()}
        manager, found = self._server.kernel_manager, []
        for kernel in map(manager.get_kernel, manager.list_kernel_ids()):
            if kernel not in named:
                found.append("A console's variables cannot be saved.")
            elif _is_python(kernel):
                try:
                    work = await calls.call(kernel, "background_work", None, interrupts=False)
                except calls.NoAnswer as why:
                    work = [f"something ({why})"]
                found += [f"In {named[kernel]}, {each} is still running." for each in (work or ())[:3]]
        return found

    async def hand_over(self, kernel_id: str) -> str:
        """Saves a kernel's variables for the one that takes its place. Returns the problem, if that fails."""
        kernel = self._server.kernel_manager.get_kernel(kernel_id)
        if kernel.relay:
            answer = await kernel.relay.hand_over()
        else:
            async with self._one_at_a_time:
                answer = await _save(kernel, await self._room(), MOST_SECONDS)
        lost = ", ".join(answer.get("lost", ()))
        if not (problem := str(answer.get("problem") or (lost and f"{lost} cannot be saved"))):
            # So that its end does not give them up.
            sessions.file_of(kernel_id).set("notebook", "")
        return problem

    def answer_sigterm(self, is_saved: bool) -> None:
        """Slurm has sent it to the kernels too, and they wait to hear whether they are still needed."""
        manager = self._server.kernel_manager
        for key in manager.list_kernel_ids():
            # Restarted, one that dies of it would have JupyterLab say so.
            manager.get_kernel(key).stop_restarter()
            is_needed = not is_saved and sessions.file_of(key).get("notebook")
            sessions.file_of(key).set("sigterm", sigterm.STAY if is_needed else sigterm.GO)

    async def interrupt(self) -> None:
        """Before the open documents are saved, so that they show which cell is unfinished. `save` has to follow."""
        kernels = list(filter(_is_python, self._kernels().values()))
        for kernel in kernels:
            sessions.file_of(kernel.kernel_id).set("ending", "yes")
            await calls.interrupt(kernel)
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline and any(kernel.was_interrupted for kernel in kernels):  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    async def save(self) -> list[Kept]:
        async with self._one_at_a_time:
            if not (kernels := self._kernels()):
                return []
            room, said, deadline = await self._room(), [], time.monotonic() + MOST_SECONDS
            for notebook, kernel in kernels.items():
                answer = {"problem": "only Python's are"}
                if _is_python(kernel):
                    answer = await _save(kernel, room, deadline - time.monotonic())
                room -= int(answer.get("size", 0))
                said += [_kept(Path(notebook).name, answer)] if answer else []
            for kept in said:
                self._server.log.warning("gpudesk: %s", kept.sentence)
            return said

    async def _room(self) -> int:
        status = self._sampler.status
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(ROOM_SECONDS):
                await self._sampler.measure_home()
        return max(0, status.storage.limit - status.storage.used) if status.storage else 2 * store.MOST_BYTES

    def _is_due(self) -> bool:
        status = self._sampler.status
        size = (status.memory.used if status.memory else 0) + (status.own_memory or (0, 0))[0] * 2**30
        guess = min(size, store.MOST_BYTES) / BYTES_PER_SECOND
        lead = LEAD_SECONDS + (guess if self._took_seconds is None else 2 * self._took_seconds)
        return bool(status.ends_at and status.ends_at - time.time() < lead)

    async def save_if_time_is_short(self) -> None:
        """After Slurm's signal, only seconds are left."""
        status, kernels = self._sampler.status, self._kernels().values()
        worked = (time.time() if each.execution_state == "busy" else each.worked_at for each in kernels)
        if max(worked, default=-1) <= self._saved_after:
            return
        if self._saved_after > 0:
            status.kept, self._saved_after = [], -1
        if not self._is_due():
            self._took_seconds = self._took_seconds if self._is_near_the_end() else None
        elif await self._is_confirmed():
            began = time.monotonic()
            await self.interrupt()
            status.kept = await self.save()
            self._took_seconds = time.monotonic() - began
            # The save itself counts as work.
            await asyncio.sleep(0.5)
            self._saved_after = time.time()

    def _is_near_the_end(self) -> bool:
        return (
            self._sampler.status.ends_at or 0
        ) - time.time() < LEAD_SECONDS + store.MOST_BYTES / BYTES_PER_SECOND

    async def _is_confirmed(self) -> bool:
        """The job may have been extended or suspended. And a Slurm that is down ends no job."""
        if not (status := self._sampler.status).is_pod:
            try:
                ends_at, _ = await control.end_of(Slurm(), status.job_id)
            except SlurmIsSilent:
                return False
            if not ends_at:
                return False
            status.learn_end(ends_at, time.time() // 1)
        return self._is_due()

    async def start_fresh(self, kernel_id: str) -> Outcome:
        if kernel_id not in self._server.kernel_manager:
            return Outcome(worked=False, text="That kernel has ended. Use Kernel > Restart Kernel.")
        await self._server.kernel_manager.restart_kernel(kernel_id)
        return Outcome(worked=True, text="The kernel is fresh.")

    async def load(self, target: str) -> Outcome:
        kernel_id, _, state_id = target.partition(" ")
        manager = self._server.kernel_manager
        if kernel_id not in manager:
            return Outcome(
                worked=False, text=f"That kernel has ended. In a cell, run: %gpudesk restore {state_id}"
            )
        if manager.get_kernel(kernel_id).is_relayed:
            return Outcome(
                worked=False, text=f"That takes the GPU. In a cell, run: %gpudesk restore {state_id}"
            )
        try:
            lines, *_ = await calls.call(manager.get_kernel(kernel_id), "load", state_id, interrupts=False)
        except calls.NoAnswer as why:
            return Outcome(worked=False, text=f"Nothing was loaded: {why}.")
        return Outcome(worked=lines[0].startswith("Your variables"), text=" ".join(lines))

    async def delete(self, state_id: str) -> Outcome:
        try:
            if state := await asyncio.to_thread(store.with_id, state_id):
                await asyncio.to_thread(state.file.unlink, missing_ok=True)
        except OSError as error:
            return Outcome(worked=False, text=f"They cannot be deleted: {error.strerror}.")
        await self._sampler.list_saved_variables()
        return Outcome(worked=True, text="The saved variables are deleted.")


async def _save(kernel: Any, room: int, seconds: float) -> dict[str, Any]:
    file = sessions.file_of(kernel.kernel_id)
    file.set("ending", "yes")
    try:
        answer = await asyncio.wait_for(calls.call(kernel, "save", room, interrupts=True), seconds)
    except calls.NoAnswer as why:
        return {"problem": str(why)}
    except TimeoutError:
        return {"problem": "that took too long"}
    finally:
        file.set("ending", "")
    return {"problem": "its kernel is not IPython"} if answer is None else dict(answer)


def _is_python(kernel: Any) -> bool:
    return bool(kernel.kernel_spec and kernel.kernel_spec.language.lower() == "python")


def _kept(name: str, answer: dict[str, Any]) -> Kept:
    if "problem" in answer:
        return Kept("lost", f"The variables of {name} are not kept: {answer['problem']}.")
    if answer["lost"]:
        return Kept("partly", f"The variables of {name} are kept, except {', '.join(answer['lost'])}.")
    return Kept("whole", f"The variables of {name} are kept.")
