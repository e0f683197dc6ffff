"""The real hub and portal at a large site's size. Slurm and FreeIPA are the service tests' fakes, in this process."""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import measures
import requests

from support.in_process import installation
from support.in_process.cluster import Cluster
from support.in_process.hub import Hub

PAGES = {"The launch page": "/hub/spawn", "Cluster": "/services/gpudesk/cluster"}
LOADS, WATCH_SECONDS = 15, 30


def page_milliseconds(nodes):
    """Every second GPU is taken."""
    small = installation.site_of("salzburg").model_dump(exclude_none=True)
    more = {f"n{number:03}": small["nodes"]["c1"] for number in range(nodes - 2)}
    small["partitions"]["rtx2080ti"]["nodes"] += list(more)
    sections = {"nodes": small["nodes"] | more, "partitions": small["partitions"]}
    with (
        mock.patch("support.in_process.network.node_addresses", lambda site: {}),
        Cluster(**sections) as cluster,
    ):
        for node in ["c1", *more]:
            cluster.sbatch("faculty2", "--gres=gpu:4", "--time=600", f"--nodelist={node}")
        cluster.clock.advance(60)
        session, found = Hub(cluster).log_in("student1")[0], {}
        for title, path in PAGES.items():
            times = []
            for _ in range(LOADS + 1):
                began = time.perf_counter()
                (page := session.get(cluster.url + path)).raise_for_status()
                times.append(1000 * (time.perf_counter() - began))
                time.sleep(0.3)
            found[title] = statistics.median(times[1:]), len(page.content) / 1000
        return found


def compare_nodes(options):
    small, large = page_milliseconds(2), page_milliseconds(options.nodes)
    for title in PAGES:
        (few, _), (many, size) = small[title], large[title]
        print(f"{title}: {few:.0f} ms, then {many:.0f} ms and {size:.0f} KB. Ratio {many / few:.1f}")


def watch(cluster, hub):
    """Slurm's queries a second, and the hub's p95."""
    time.sleep(5)
    with mock.patch.object(cluster.slurm, "execute", wraps=cluster.slurm.execute) as calls:
        p95 = measures.api_milliseconds(hub, WATCH_SECONDS)["api_p95"]
    return calls.call_count / WATCH_SECONDS, p95


def queue(cluster, hub, names):
    def ask(name):
        with suppress(requests.ReadTimeout):
            hub.api("POST", f"users/{name}/server", json=measures.OPTIONS, timeout=1)

    with ThreadPoolExecutor(40) as threads:
        list(threads.map(ask, names))
    while not set(names) <= {job["user"] for job in cluster.jobs()}:
        time.sleep(2)


def compare_queues(options):
    with Cluster(services=("worker", "hub")) as cluster:
        hub = Hub(cluster)
        hub.api("POST", "users/student1")
        _, idle = watch(cluster, hub)
        names = [cluster.new_person("students", in_slurm=False) for _ in range(options.users)]
        hub.api("POST", "users", json={"usernames": names}, timeout=600).raise_for_status()
        cluster.until(
            lambda: ("gpudesk-students", names[-1]) in cluster.slurm.accounting.associations, every=20
        )
        # On a real site it is another process.
        cluster.stop("worker")
        cluster.sbatch("faculty2", "--gres=gpu:8", "--time=600")
        queue(cluster, hub, names[:32])
        few, _ = watch(cluster, hub)
        queue(cluster, hub, names[32 : options.queued])
        time.sleep(15)
        many, p95 = watch(cluster, hub)
    print(
        f"Slurm's queries: {few:.2f} a second with 32 queued, {many:.2f} with {options.queued}. Ratio {many / few:.2f}"
    )
    print(
        f"The hub's p95: {idle:.1f} ms when idle, {p95:.1f} ms with {options.users} users. Ratio {p95 / idle:.2f}"
    )


def main():
    parts = {"nodes": compare_nodes, "queue": compare_queues}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--nodes", type=int, default=300)
    parser.add_argument("--users", type=int, default=5000)
    parser.add_argument("--queued", type=int, default=2000)
    options = parser.parse_args()
    for name in options.only or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
