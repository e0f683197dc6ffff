"""The job's program: enrols with the hub, then runs Jupyter. Arguments: URL, fingerprint, launch id."""

import importlib
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpudesk_notebook import default_python, job_folder, job_log, pod, share
from gpudesk_notebook.enrol import Enrolment, Rejected
from gpudesk_notebook.quick_imports import trimmed_imports


def main(url: str, fingerprint: str, launch: str) -> None:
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
    with trimmed_imports(), ThreadPoolExecutor(1) as meanwhile:
        enrolling = meanwhile.submit(enrolment.call, "enrol")
        importlib.import_module("jupyterlab.labapp")
        try:
            grant = enrolling.result()
        except Rejected as rejection:
            sys.exit(f"gpudesk: {rejection}")
        for name, content in grant["files"].items():
            (folder / name).touch(0o600)
            (folder / name).write_text(content)
        os.environ.update(
            grant["environment"],
            JUPYTERHUB_SSL_KEYFILE=str(folder / "tls.key"),
            JUPYTERHUB_SSL_CERTFILE=str(folder / "tls.crt"),
            JUPYTERHUB_SSL_CLIENT_CA=str(folder / "tls-ca.crt"),
        )
        # JupyterHub reads the environment when it is imported.
        from gpudesk_notebook.personal_files import PersonalFiles
        from gpudesk_notebook.server import NotebookServer
    # Again, in case the site's settings name a PATH.
    os.environ.update(grant["environment"])
    os.environ["PATH"] += f":{Path(sys.executable).parent}"
    if grant["share"]:
        os.environ.update(share.defaults(**grant["share"]))
    # Kubernetes has mounted a pod's data sets already.
    default_python.choose(grant["image"], {} if pod.name() else grant["data"])
    default_python.offer_kernels()

    NotebookServer.enrolment, NotebookServer.grant, NotebookServer.personal = (
        enrolment,
        grant,
        PersonalFiles(),
    )
    with NotebookServer.personal.hidden():
        server = NotebookServer.initialize_server(["--port=0", *grant["arguments"]])
    server.start()
    sys.exit(NotebookServer.ending.exit_code)


if __name__ == "__main__":
    main(*sys.argv[1:])
