"""The job's program: enrols with the hub, then runs Jupyter. Arguments: URL, fingerprint, launch id."""

import contextlib
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpudesk.adapters.slurm.tag import ON_DEMAND_NAME
from gpudesk.core import site_copy
from gpudesk.core.notebook_image import NotebookImage
from gpudesk.features.courses.assignments.client import PORTAL_URL
from gpudesk_notebook import live_panel
from gpudesk_notebook.home import scratch
from gpudesk_notebook.job import gpu_share, job_folder, job_log, pod, temporary
from gpudesk_notebook.kernels import default_python
from gpudesk_notebook.on_demand.temporary_files import TemporaryFiles
from gpudesk_notebook.server.enrolment import Enrolment, Rejected
from gpudesk_notebook.server.quick_imports import (
    import_jsonschema,
    import_jupyterlab,
    without_garbage_collection,
)


def serve(cleanup: contextlib.ExitStack, url: str, fingerprint: str, launch: str) -> None:
    job_log.tolerate_full_disk()
    # The shell ignores these for a command in the background, and terminals would inherit that.
    for interrupt in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(interrupt, signal.SIG_DFL)
    # Slurm's warning must not end a server that is still starting.
    signal.signal(signal.SIGUSR1, lambda *_: None)
    folder = job_folder.path()
    # On the node, so that Jupyter starts with a full home folder too.
    os.environ["JUPYTER_RUNTIME_DIR"] = str(folder / "runtime")
    enrolment = Enrolment(url, fingerprint, launch)
    with without_garbage_collection(), ThreadPoolExecutor(1) as meanwhile:
        enrolling = meanwhile.submit(enrolment.enrol)
        if os.environ.get("SLURM_JOB_NAME") == ON_DEMAND_NAME:
            import_jsonschema()
        else:
            import_jupyterlab()
        try:
            config = enrolling.result()
        except Rejected as rejection:
            sys.exit(f"gpudesk: {rejection}")
        for name, content in config["files"].items():
            (folder / name).touch(0o600)
            (folder / name).write_text(content)
            if name == site_copy.NAME:
                site_copy.keep_in_home(content)
        os.environ.update(
            config["environment"],
            JUPYTERHUB_SSL_KEYFILE=str(folder / "tls.key"),
            JUPYTERHUB_SSL_CERTFILE=str(folder / "tls.crt"),
            JUPYTERHUB_SSL_CLIENT_CA=str(folder / "tls-ca.crt"),
        )
        # JupyterHub reads the environment when it is imported.
        from gpudesk_notebook.home.personal_files import PersonalFiles
        from gpudesk_notebook.server.extension import NotebookServer
    os.environ["PATH"] += f":{Path(sys.executable).parent}"
    os.environ[PORTAL_URL] = config["portal_url"]
    cleanup.enter_context(temporary.private_folder(config["session"] if "has_editor" in config else ""))
    if "has_editor" in config:
        TemporaryFiles(config["session"]).bring_back()
    elif "editor" in config:
        TemporaryFiles(config["session"]).forget()
        cleanup.callback(TemporaryFiles(config["session"]).forget)
    remarks = [scratch.use(config["scratch"]) if config["scratch"] else ""]
    if config["share"]:
        os.environ.update(gpu_share.defaults(**config["share"]))
    # Kubernetes has mounted a pod's data sets already.
    image, data = NotebookImage.of(config["image"]), {} if pod.name() else config["data"]
    remarks.append(default_python.choose(image, data, config["course_environment"]))
    if "editor" in config or "has_editor" in config:
        (folder / live_panel.MARK).touch()
    default_python.offer_kernels(is_editor="editor" in config)

    NotebookServer.enrolment, NotebookServer.job_config = enrolment, config
    if "has_editor" in config:
        # In the place of all that are installed. JupyterLab runs in the editor.
        NotebookServer.serverapp_config = {"jpserver_extensions": {"jupyter_server_terminals": True}}
    NotebookServer.personal = PersonalFiles(config["modules"])
    NotebookServer.personal.remarks += filter(None, remarks)
    with NotebookServer.personal.hidden():
        server = NotebookServer.initialize_server(["--port=0", *config["arguments"]])
    server.start()
    sys.exit(NotebookServer.ending.exit_code)


if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        serve(stack, *sys.argv[1:])
