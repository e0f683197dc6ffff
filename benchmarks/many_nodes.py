"""many_nodes [N]: two pages with 2 nodes, and with N. Slurm and FreeIPA are the service tests' fakes."""

import statistics
import sys
import time
from unittest import mock

from support.in_process import installation
from support.in_process.cluster import Cluster
from support.in_process.hub import Hub

PAGES = {"The launch page": "/hub/spawn", "Cluster": "/services/gpudesk/cluster"}
LOADS = 15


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


def main(nodes=300):
    small, large = page_milliseconds(2), page_milliseconds(int(nodes))
    for title in PAGES:
        (few, _), (many, size) = small[title], large[title]
        print(f"{title}: {few:.0f} ms, then {many:.0f} ms and {size:.0f} KB. Ratio {many / few:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
