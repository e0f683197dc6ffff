"""A class hands in during the last minute before a deadline, a small one first. It resets the trial afterwards."""

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from gpudesk.app.site import load_site
from support.assignments import Assignment, encoded
from support.courses import Course, new_name
from support.hub import Hub
from support.trial import Trial, gpudesk

SIZES, BYTES, LAST_SECONDS = (30, 300), 200_000, 2


def last_minute(course, tokens):
    """Returns the median time of a hand-in."""
    chance, minute = random.Random(len(tokens)), (time.time() + 5) // 60 * 60 + 60
    deadline = f"{datetime.fromtimestamp(minute, load_site('salzburg').zone):%Y-%m-%dT%H:%M}"
    one = Assignment(course, new_name(), deadline=deadline, late_work="refused")

    def hand_in(login, second, files):
        time.sleep(max(0, minute + second - time.time()))
        began = time.perf_counter()
        return one.ask(login, "hand-in", tokens[login], files=files), time.perf_counter() - began

    seconds = [chance.uniform(0, 60 - LAST_SECONDS) for _ in tokens]
    work = [encoded({"work.bin": chance.randbytes(BYTES)}) for _ in tokens]
    with ThreadPoolExecutor(len(tokens)) as students:
        answers, times = zip(*students.map(hand_in, tokens, seconds, work), strict=True)
    on_time = sum(answer["status"] == 200 and not answer["result"]["late"] for answer in answers)
    print(
        f"{len(tokens)} students: {on_time} on time, {one.page().count('>handed in<')} on the page. "
        f"Median {1000 * statistics.median(times):.0f} ms, longest {1000 * max(times):.0f} ms."
    )
    return statistics.median(times)


def main():
    gpudesk("trial", "up")
    hub, medians = Hub(Trial()), []
    try:
        course, logins = Course(hub), [new_name("new-") for _ in range(max(SIZES))]
        for size in SIZES:
            course.preview("\n".join(["login", *logins[:size]]))
            course.confirm()
            course.until_applied(seconds=1200)
            medians.append(last_minute(course, {login: hub.token(login) for login in logins[:size]}))
        print(f"Ratio of the medians: {medians[1] / medians[0]:.2f}")
    finally:
        gpudesk("trial", "reset")


if __name__ == "__main__":
    main()
