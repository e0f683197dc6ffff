"""What keeping outputs and variables costs a cell and a Stop, against a kernel that serves no notebook file."""

import statistics
import time

from gpudesk_trial.machines import INTERFACE
from support.hub import Hub
from support.notebook_files import notebook_of
from support.trial import Trial, gpudesk
from support.waiting import until

NAME, PATH = "student1", "benchmark.ipynb"
CELLS, STOPS, FLOOD_SECONDS = 300, 3, 20
ORIGIN = {"tab": "", "path": PATH, "index": 0, "order": 0, "sources": ["x = 1"], "isNew": False}
AS_A_TAB = {"cellId": "cell0", "gpudesk": {**ORIGIN, "neighbours": [], "earlier": None}}
MEMORY = "import os; print(open(f'/proc/{os.getppid()}/status').read().split('VmHWM:')[1].split()[0])"


def notebooks_kernel(hub):
    content = {"type": "notebook", "content": notebook_of("x = 1")}
    hub.request("PUT", f"/user/{NAME}/api/contents/{PATH}", json=content).raise_for_status()
    session = hub.request("POST", f"/user/{NAME}/api/sessions", json={"path": PATH, "type": "notebook"})
    return hub.kernel(NAME, id=session.json()["kernel"]["id"])


def seconds_of(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def stop_seconds(hub, has_notebook):
    hub.start(NAME)
    (notebooks_kernel(hub) if has_notebook else hub.kernel(NAME)).run("small = list(range(1000))")
    seconds = seconds_of(hub.stop, NAME)
    until(lambda: not hub.trial.jobs())
    return seconds


def main():
    gpudesk("trial", "up")
    hub = Hub(Trial())
    hub.empty_cluster()
    hub.start(NAME)
    plain, kept = hub.kernel(NAME), notebooks_kernel(hub)
    pairs = [(seconds_of(kept.run, "x = 1", AS_A_TAB), seconds_of(plain.run, "x = 1")) for _ in range(CELLS)]
    own, other = (1000 * statistics.median(each) for each in zip(*pairs, strict=True))
    print(f"A cell's round trip: {own:.1f} ms against {other:.1f} ms")

    before = int(plain.run(MEMORY))
    kept.send("while True: print('x' * 99)", AS_A_TAB)
    kept.socket.close()
    for _ in range(2):
        time.sleep(FLOOD_SECONDS)
        size, grown = INTERFACE.path(f"/home/{NAME}/{PATH}").stat().st_size, int(plain.run(MEMORY)) - before
        print(
            f"{FLOOD_SECONDS} s more of endless prints: a file of {size / 2**20:.1f} MB, {grown / 1024:.0f} MB more RAM"
        )
    hub.stop(NAME)

    pairs = [(stop_seconds(hub, True), stop_seconds(hub, False)) for _ in range(STOPS)]
    own, other = map(statistics.median, zip(*pairs, strict=True))
    print(f"Stop with a small state: {own:.2f} s against {other:.2f} s")
    hub.trial.run("rm", "-rf", PATH, ".gpudesk/variables", user=NAME)


if __name__ == "__main__":
    main()
