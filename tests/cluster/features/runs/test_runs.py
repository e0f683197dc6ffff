"""Data sets, runs and applications, as students and instructors use them."""

import json
import secrets
import tomllib

import pytest
import tomli_w
from playwright.sync_api import expect

from support.runs import changed, log_of, submitted
from support.waiting import until

TERMINAL = """
import subprocess
run = ["gpudesk", "run", "--", "sh", "-c", "echo token=$JUPYTERHUB_API_TOKEN gpu=$CUDA_VISIBLE_DEVICES.; sleep 3600"]
print(subprocess.run(run, capture_output=True, text=True).stdout)
"""
# Resumes from its checkpoint, under a shell that the warning would end.
TRAINING = """
import os, pathlib, signal, sys, time
if pathlib.Path("checkpoint").exists():
    sys.exit(print("resumed", os.environ["SLURM_RESTART_COUNT"]))
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(pathlib.Path("checkpoint").touch()))
print("training")
time.sleep(3600)
"""
# Meets the other node where torchrun would.
MEETING = """
import os, signal, socket, sys, time
rank, master = os.environ["PET_NODE_RANK"], (os.environ["PET_MASTER_ADDR"], int(os.environ["PET_MASTER_PORT"]))
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(print("warned", rank)))
if rank == "0":
    server = socket.create_server(("", master[1]))
    print(os.environ["PET_NNODES"], "nodes, with", server.accept()[0].recv(9).decode())
else:
    while (link := socket.socket()).connect_ex(master):
        time.sleep(0.1)
    link.send(os.environ["SLURMD_NODENAME"].encode())
time.sleep(3600)
"""
APPLICATION = """
[applications.peek]
title = "First files"
description = "Copies the names of a data set's first files."
image = "base"
data_kind = "segmentation"
command = ["sh", "-c", "ls /data/$0/images | head -n $1 | tee first.txt", "{data}", "{count}"]
parameters.count = { title = "How many", default = 1, minimum = 1, maximum = 9 }
"""


@pytest.mark.long
def test_a_student_picks_an_image_and_a_data_set_and_reads_the_data_in_a_cell(trial, hub, visit):
    student = visit("student1")
    student.open("/hub/spawn")
    student.card("rtx2080ti").get_by_label("example").check()
    student.screenshot("launch-with-data")
    student.launch("rtx2080ti", image="base")
    student.until_in_lab()
    student.open_notebook(hub, "student1")
    cell = "import os; print(open('/data/example/README.txt').read(), os.environ['APPTAINER_CONTAINER'], "
    shown = student.run_cell(cell + "'read-only', os.statvfs('/data/example').f_flag & os.ST_RDONLY)")
    for text in ("64 generated pictures", "/data/images/base/", "read-only 1"):
        expect(shown).to_contain_text(text)


def test_a_run_lists_the_data_set_in_the_image_and_hands_its_exit_code_on(shell):
    done = shell("student1", "gpudesk run --image base --data example --wait -- ls /data/example")
    assert (done.returncode, done.stdout.split()) == (0, ["README.txt", "images", "masks"]), done.stderr
    script = "echo $PET_NPROC_PER_NODE $CUDA_VISIBLE_DEVICES $MINE; exit 7"
    done = shell("faculty1", f"MINE=kept gpudesk run --gpus 2 --wait sh -c '{script}'")
    assert (done.returncode, done.stdout) == (7, "2 0,1 kept\n"), done.stderr
    assert "gets 2 x RTX 2080 Ti, 8 CPUs and 48 GB of RAM for up to 2 h." in done.stderr
    assert "failed with exit code 7" in shell("faculty1", "gpudesk jobs --last 1").stdout


@pytest.mark.long
def test_a_run_outlives_the_notebook_that_started_it_and_whose_panel_lists_it(trial, hub, shell):
    hub.start("student2", profile="rtx2080ti", data="example")
    kernel = hub.kernel("student2")
    assert kernel.run("import os; print(os.statvfs('/data/example').f_flag & os.ST_RDONLY)") == "1"
    job_id = kernel.run(TERMINAL)
    assert job_id.isdigit()
    until(
        lambda: f"Run {job_id}" in kernel.run("from gpudesk_notebook import panel; print(panel())"), every=1
    )
    hub.stop("student2")
    assert until(lambda: log_of(trial, "student2", job_id)) == "token= gpu=.\n"
    assert f"{job_id} running sh -c" in " ".join(shell("student2", "gpudesk jobs").stdout.split())
    assert f"You have no run {job_id}" in shell("student1", f"gpudesk cancel {job_id}").stderr
    followed = shell("student2", f"gpudesk cancel {job_id} && gpudesk logs -f {job_id}")
    assert "token=" in followed.stdout and f"Run {job_id}: cancelled" in followed.stderr, followed


@pytest.mark.long
def test_a_notebook_runs_in_an_image_up_to_the_cell_that_fails(shell):
    sources = [
        "import os; print(len(os.listdir('/data/example/masks')), 'APPTAINER_NAME' in os.environ)",
        "1 / 0",
    ]
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [{**cell, "source": source} for source in sources]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4})
    done = shell("student1", "cat >n.ipynb; gpudesk run --image base --data example --wait n.ipynb", notebook)
    assert done.returncode == 1 and "64 True\n" in done.stdout and "ZeroDivisionError" in done.stdout, done
    copy = json.loads(shell("student1", "cat n.*.ipynb").stdout)
    assert [cell["outputs"][0]["output_type"] for cell in copy["cells"]] == ["stream", "error"]
    assert shell("student1", "cat n.ipynb").stdout == notebook


@pytest.mark.long
def test_what_cannot_run_is_refused_before_anything_is_queued(trial, hub, shell):
    for options, said in {
        "--image pytorch": "Choose from: base",
        "--data ../home": 'There is no data set "../home"',
        "--gpus 2": "You cannot have 2 GPUs",
    }.items():
        done = shell("student1", f"gpudesk run {options} -- true")
        assert done.returncode == 1 and said in done.stderr, done
    assert "Did you mean train.py?" in shell("student1", "touch train.py; gpudesk run trian.py").stderr
    assert "--gpus stands after train.py" in shell("student1", "gpudesk run train.py --gpus 1").stderr
    assert "no data set" in hub.refusal("student1", profile="cpu", data=["example", "/etc"])
    assert trial.jobs() == []


@pytest.mark.long
def test_an_instructor_shares_a_folder_with_one_group_and_permissions_keep_the_others_out(
    trial, hub, visit, shell
):
    name = f"scans-{secrets.token_hex(3)}"
    folder, form = f"/data/{name}.files", {"name": name, "description": "<b>Scans</b>", "groups": "students"}
    trial.run(
        "sh", "-c", f"mkdir {folder}; echo secret >{folder}/a; ln -s /home {folder}/out", user="instructor1"
    )
    try:
        for user, path, said in [
            ("student1", folder, "may not register"),
            ("instructor2", folder, "belongs to someone else"),
            ("instructor1", f"{folder}/../../home", "leaves its folder"),
            ("instructor1", f"{folder}/out", "is a link"),
        ]:
            assert said in hub.act(user, "data", "register-data-set", folder=path, **form)[1]

        instructor = visit("instructor1")
        instructor.go_to("Data sets")
        for field, text in {"folder": folder, "name": name, "description": form["description"]}.items():
            instructor.page.locator(f'#new-data-set [name="{field}"]').fill(text)
        instructor.page.get_by_label("students", exact=True).check()
        instructor.page.get_by_role("button", name="Register").click()
        expect(instructor.page.locator(f'[data-data-set="{name}"]')).to_contain_text("<b>Scans</b>")
        assert instructor.accessibility_violations("main") == []
        instructor.screenshot("data-sets")

        assert trial.run("cat", f"/data/{name}/a", user="student1") == "secret"
        for path in (f"/data/{name}/a", f"{folder}/a"):
            assert "denied" in trial.attempt("cat", path, user="faculty1").stderr
        assert "not open to your groups" in shell("faculty1", f"gpudesk run --data {name} true").stderr
        assert "not open to your groups" in hub.refusal("faculty1", profile="cpu", data=name)
        done = shell("instructor1", f"gpudesk run --data {name} --wait touch /data/{name}/a")
        assert "Read-only file system" in done.stdout, done

        trial.run("chmod", "700", folder, user="instructor1")
        assert "File permissions keep you out" in hub.refusal("student1", profile="cpu", data=name)
        trial.run("chmod", "750", folder, user="instructor1")
        assert hub.act("instructor2", "data", "withdraw-data-set", name=name)[0] == 403
        assert hub.act("instructor1", "data", "withdraw-data-set", name=name)[0] == 303
        assert "denied" in trial.attempt("cat", f"{folder}/a", user="student1").stderr
        assert trial.attempt("test", "-L", f"/data/{name}").returncode == 1
    finally:
        hub.act("admin1", "data", "withdraw-data-set", name=name)
        trial.run("rm", "-rf", folder)


@pytest.mark.long
def test_an_application_starts_from_its_page_on_a_chosen_data_set(trial, visit, shell):
    with trial.file("/data/images/catalogue.toml", APPLICATION):
        student = visit("student3")
        student.go_to("Applications")
        form = student.page.locator('[data-application="peek"]')
        for count in ("99", "2"):
            form.get_by_label("How many").fill(count)
            form.get_by_role("button", name="Start").click()
            if count == "99":
                expect(student.page.get_by_role("alert")).to_contain_text("from 1 up to 9")
        student.page.wait_for_url("**/hub/runs/*")
        expect(student.page.locator("#output")).to_contain_text("001.pgm")
        expect(student.page.locator("#state")).to_have_text("Finished")
        folder = student.page.locator("main code").last.inner_text()
    assert folder.startswith("/home/student3/runs/peek-")
    assert trial.run("sh", "-c", f"cat {folder}/first.txt; rm -r {folder}") == "000.pgm\n001.pgm"


@pytest.mark.long
def test_a_run_on_two_nodes_meets_as_torchrun_does_and_both_get_the_warning(trial, shell):
    site = tomllib.loads(trial.run("cat", "/etc/gpudesk/site.toml"))
    site["partitions"]["rtx2080ti"]["nodes"] = ["c1", "c2"]
    shell("faculty1", "cat >site.toml", tomli_w.dumps(site))
    with changed(trial, "scontrol update PartitionName=rtx2080ti", "Nodes=c1,c2", "Nodes=c1"):
        job_id = submitted(
            shell("faculty1", "cat >m.py; gpudesk run --site site.toml --nodes 2 m.py", MEETING)
        )
        until(lambda: "with" in log_of(trial, "faculty1", job_id) or not trial.jobs())
        trial.attempt("scancel", "--batch", "--signal=USR1", job_id)
        done = shell("faculty1", f"gpudesk logs -f {job_id}")
    assert {"2 nodes, with c2", "warned 0", "warned 1"} <= set(done.stdout.splitlines()), done
    assert "finished" in done.stderr


@pytest.mark.long
def test_a_preempted_run_is_warned_and_resumes_from_its_checkpoint(trial, shell):
    grace = changed(trial, "sacctmgr -i modify qos gpudesk-faculty set", "GraceTime=300", "GraceTime=0")
    with trial.preemption(), grace:
        run = (
            "gpudesk run --profile a6000 --gpus 3 --image base -- sh -c 'python3 train.py; echo shell lives'"
        )
        job_id = submitted(shell("faculty1", f"cat >train.py; {run}", TRAINING))
        until(lambda: "training" in log_of(trial, "faculty1", job_id))
        trial.sbatch("faculty2", "--qos=test-urgent", "--partition=a6000", "--gres=gpu:1", script="true")
        until(lambda: "resumed" in log_of(trial, "faculty1", job_id), seconds=120)
        done = shell("faculty1", f"gpudesk logs -f {job_id}")
    own = [line for line in done.stdout.splitlines() if not line.startswith(("gpudesk:", "slurmstepd"))]
    assert own == ["training", "shell lives", "resumed 1", "shell lives"], done
    assert "finished" in done.stderr
