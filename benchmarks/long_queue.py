"""A hub with thousands of users, and of notebooks in the trial's real queue. It resets the trial."""

import argparse
import resource
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor

import measures
import tomli_w

from gpudesk_trial.machines import INTERFACE
from support.hub import Hub, new_session
from support.trial import Trial, gpudesk
from support.waiting import until

OWNERS, FEW, WATCH_SECONDS = 100, 32, 30
SETTINGS = """
c.JupyterHub.named_server_limit_per_user = 0
c.JupyterHub.tornado_settings = {"slow_spawn_timeout": 0.1}
"""


def allow_any_number(trial):
    path = "/etc/gpudesk/site.toml"
    site = tomllib.loads(INTERFACE.path(path).read_text())
    del site["groups"]["students"]["max_waiting_jobs"]
    trial.run("tee", path, stdin=tomli_w.dumps(site))
    trial.run("tee", "--append", "/etc/gpudesk/jupyterhub_config.py", stdin=SETTINGS)
    trial.restart("hub")
    trial.restart("worker")
    trial.run("gpudesk", "policy", "apply")


def server(number):
    """A named server of one of a hundred students, since FreeIPA takes half an hour to make thousands."""
    return f"users/student{number % OWNERS + 1}/servers/n{number // OWNERS}"


def queue(hub, first, last):
    def ask(number):
        hub.api("POST", server(number), json=measures.OPTIONS).raise_for_status()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(ask, range(first, last)))
    until(lambda: len(hub.trial.run("squeue", "-ht", "PD", "-o%i").split()) == last, 900, every=5)
    time.sleep(12)


def open_queue_pages(hub, count):
    """Each one's stream of events, which stays open for as long as the result is kept."""

    def open_one(number):
        url, token = f"{hub.trial.url}/hub/api/{server(number)}/progress", hub.trial.admin_token
        return new_session().get(url, headers={"Authorization": f"token {token}"}, stream=True)

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ThreadPoolExecutor(8) as threads:
        streams = list(threads.map(open_one, range(count)))
    assert all(stream.ok for stream in streams)
    return streams


def watch(hub):
    began, queries = time.monotonic(), measures.slurm_queries(hub.trial)
    p95 = measures.api_milliseconds(hub, WATCH_SECONDS, "admin1")["api_p95"]
    return (measures.slurm_queries(hub.trial) - queries) / (time.monotonic() - began), p95


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=5000)
    parser.add_argument("--queued", type=int, default=2000)
    options = parser.parse_args()
    gpudesk("trial", "up", f"--students={OWNERS}")
    hub = Hub(trial := Trial())
    try:
        allow_any_number(trial)
        hub.api("POST", "users/admin1")
        none, idle = watch(hub)
        names = [f"student{number + 1}" for number in range(options.users)]
        for start in range(0, len(names), 100):
            hub.api("POST", "users", json={"usernames": names[start : start + 100]})
        trial.fill()
        queue(hub, 0, FEW)
        few, p95_few = watch(hub)
        queue(hub, FEW, options.queued)
        many, p95 = watch(hub)
        pages = open_queue_pages(hub, options.queued)
        watched, p95_watched = watch(hub)
        print(f"{'Queued':>7}{'Open pages':>12}{'Queries a second':>18}{'p95, ms':>9}{'ratio':>7}")
        for row in [
            (0, 0, none, idle),
            (FEW, 0, few, p95_few),
            (options.queued, 0, many, p95),
            (options.queued, len(pages), watched, p95_watched),
        ]:
            print("{:>7}{:>12}{:>18.2f}{:>9.1f}{:>7.2f}".format(*row, row[-1] / idle), flush=True)
        print(f"Tracebacks in the hub's log: {trial.log('hub').count('Traceback')}", flush=True)
    finally:
        gpudesk("trial", "reset")


if __name__ == "__main__":
    main()
