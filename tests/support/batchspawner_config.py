"""A hub with stock batchspawner, asking Slurm for the same job as gpudesk's RTX 2080 Ti card."""

import os
from pathlib import Path

import batchspawner  # noqa: F401 - importing it adds the route on which jobs report their port

BIN = "/opt/gpudesk/venv/bin"
c = get_config()  # noqa: F821
os.chdir("/var/lib/gpudesk/hub/baseline")
c.JupyterHub.authenticator_class = "null"
c.JupyterHub.spawner_class = "batchspawner.SlurmSpawner"
c.JupyterHub.bind_url = "http://127.0.0.1:8000"
c.JupyterHub.hub_ip = "0.0.0.0"
c.JupyterHub.hub_connect_ip = "interface"
c.JupyterHub.services = [{"name": "admin", "api_token": Path("../admin-token").read_text()}]
c.JupyterHub.load_roles = [{"name": "admin", "services": ["admin"]}]
c.Spawner.cmd = [f"{BIN}/jupyterhub-singleuser"]
c.Spawner.environment = {"PATH": f"{BIN}:/usr/local/bin:/usr/bin"}
c.Spawner.start_timeout = 3600
c.Spawner.http_timeout = 300
c.SlurmSpawner.batchspawner_singleuser_cmd = f"{BIN}/batchspawner-singleuser"
c.SlurmSpawner.req_partition = "rtx2080ti"
c.SlurmSpawner.req_gres = "gpu:rtx2080ti:1"
c.SlurmSpawner.req_nprocs = "4"
c.SlurmSpawner.req_memory = "24G"
c.SlurmSpawner.req_runtime = "120"

if os.environ.get("PAM"):
    # JupyterHub's default, which asks FreeIPA through SSSD.
    c.JupyterHub.authenticator_class = "pam"
    c.Authenticator.allow_all = True

if os.environ.get("TUNED"):
    c.SlurmSpawner.req_prologue = """cat >~/tuned.py <<END
from gpudesk_notebook.server.quick_imports import import_jupyterlab, without_garbage_collection
with without_garbage_collection():
    import_jupyterlab()
    import jupyterhub.singleuser.extension
from batchspawner.singleuser import main
main()
END"""
    c.SlurmSpawner.batchspawner_singleuser_cmd = f"{BIN}/python -I ~/tuned.py"
    c.Spawner.args = ["--LabApp.extension_manager=readonly", "--LanguageServerManager.autodetect=False"]
