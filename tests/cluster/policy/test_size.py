"""The largest jobs on every GPU, beside a whole class's editors."""

from collections import Counter

import pytest

from gpudesk.app.site import load_site
from support.browser import look
from support.waiting import until

QOS = load_site("salzburg").names.cpu_qos_of("editors")
EDITOR = ["--partition=editors", f"--qos={QOS}", "--cpus-per-task=1", "--mem=2G"]


def test_the_largest_notebook_and_run_leave_the_third_gpu_as_much(trial, hub, visit):
    person = visit("faculty1")
    person.open("/hub/spawn")
    for label, amount in {"CPUs": "42", "RAM": "97"}.items():
        person.card("a6000").get_by_label(label).fill(amount)
    look(person, "launch-size")
    person.launch("a6000")
    hub.until_ready("faculty1")
    assert hub.kernel("faculty1").run("import os; print(os.environ['SLURM_CPUS_ON_NODE'])") == "42"
    run = ["gpudesk", "run", "--gpus=1", "--cpus=42", "--memory-gb=97", "sleep", "600"]
    job_ids = [trial.run(*run, user=user) for user in ("faculty2", "instructor1")]
    assert trial.states(*job_ids, hub.start("student1", profile="rtx2080ti-on-demand")) == ["RUNNING"] * 3


@pytest.mark.long
@pytest.mark.parametrize("editors_first", [True, False])
def test_a_hundred_editors_fit_beside_them(trial, no_worker, editors_first):
    limit = ["sacctmgr", "-i", "modify", "qos", QOS, "set"]
    trial.run(*limit, "MaxTRESPU=cpu=-1,mem=-1", "MaxSubmitJobsPU=-1")

    def editors():
        submit = (
            f"for n in $(seq 100); do sbatch --output=/dev/null {' '.join(EDITOR)} --wrap='sleep 600'; done"
        )
        trial.run("sh", "-ec", submit, user="student1")

    def large():
        for _ in range(3):
            trial.run(
                "gpudesk", "run", "--gpus=1", "--cpus=42", "--memory-gb=97", "sleep", "600", user="faculty1"
            )

    for submit in (editors, large) if editors_first else (large, editors):
        submit()
        until(lambda: {job["state"] for job in trial.jobs()} == {"RUNNING"})
    assert Counter(job["user"] for job in trial.jobs()) == {"student1": 100, "faculty1": 3}
