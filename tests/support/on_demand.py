"""Notebooks with a GPU on demand, on the trial."""

from support.notebook_files import notebook_of

PROFILE = "rtx2080ti-on-demand"
QUICK = {"editor": "editor", "minutes": 60, "minutes_while_others_wait": 0.05}
WHERE = "import os; print('on', os.environ.get('CUDA_VISIBLE_DEVICES') and 'a GPU' or 'no GPU'"


def gpu_jobs(trial, name):
    """Their states."""
    jobs = (job for job in trial.jobs(name) if job["name"] == "gpudesk-notebook-on-demand")
    return [job["state"] for job in jobs if job["state"] != "COMPLETING"]


def start(hub, name, profile=PROFILE, **options):
    hub.trial.run("rm", "-rf", ".gpudesk/variables", user=name)
    return hub.start(name, profile=profile, **options)


def opened(hub, visit, name, **options):
    start(hub, name, **options)
    person = visit(name)
    person.open_notebook(hub, name)
    return person


def notebooks_kernel(hub, name, path="work.ipynb", kernel="python3"):
    """Unlike a bare kernel's, its variables are saved."""
    content = {"type": "notebook", "content": notebook_of("x = 1")}
    if not hub.request("GET", f"/user/{name}/api/contents/{path}?content=0").ok:
        hub.request("PUT", f"/user/{name}/api/contents/{path}", json=content).raise_for_status()
    session = {"path": path, "type": "notebook", "kernel": {"name": kernel}}
    reply = hub.request("POST", f"/user/{name}/api/sessions", json=session)
    return hub.kernel(name, id=reply.json()["kernel"]["id"])


def park(hub, name, query=""):
    return hub.request("POST", f"/user/{name}/gpudesk/park{query}")
