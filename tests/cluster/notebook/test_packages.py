"""Cell, terminal and run have one Python, to which the user can add."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.long
SHARES_JOBS = True
NESTED = """#!/bin/bash
#SBATCH -p rtx2080ti -t 2 --mem-per-cpu=500M -o child.out
srun echo step ran
python w.py; env
"""
SCRIPT = "import sys, cowsay, numpy; print(sys.prefix)"
HAS = "import importlib.util as u; print(*[n for n in ('cowsay', 'tabulate', 'tqdm') if u.find_spec(n)])"


@pytest.fixture(scope="module")
def student(trial, hub, site):
    """Someone new, who has installed a package in each of three ways."""
    student = trial.new_person("students")
    trial.put(student, "w.py", SCRIPT)
    hub.start(student)
    kernel, terminal = hub.kernel(student), hub.terminal(student)
    assert "Successfully installed cowsay" in kernel.run("import pandas, matplotlib\n%pip install cowsay")
    assert "Successfully installed tqdm" in kernel.run("%pip install --user tqdm")
    assert "Successfully installed tabulate" in terminal.run("pip install tabulate")
    return student


@pytest.fixture
def python(hub, student):
    """The prefix of the student's Python, whose notebook is running."""
    if not hub.server(student):
        hub.start(student)
    return hub.kernel(student).run(SCRIPT)


def test_cell_terminal_and_run_have_one_python_with_the_students_packages(trial, hub, student, python):
    terminal = hub.terminal(student)
    assert python.startswith(f"/home/{student}/")
    assert terminal.run("python w.py") == terminal.run("ipython w.py") == python
    assert python in terminal.run("echo 'python w.py' | bash -li")
    assert "jupyterlab" in terminal.run("jupyter --version") and "moo" in terminal.run("cowsay -t moo")
    ran = terminal.run("gpudesk run --wait w.py")
    assert "gets no GPU" in ran and f"\n{python}\n" in ran, ran
    assert trial.run("gpudesk", "run", "--wait", "w.py", user=student) == python


def test_a_cell_of_30_mb_reaches_the_kernel(hub, student, python):
    kernel = hub.kernel(student)
    assert kernel.run(f"print(len('{'x' * 30_000_000}'))") == "30000000"


def test_sbatch_and_srun_work_from_a_cell(trial, hub, student, python):
    kernel = hub.kernel(student)
    trial.put(student, "nested.sbatch", NESTED)
    kernel.run("!sbatch --wait nested.sbatch")
    child = trial.run("cat", "child.out", user=student)
    assert child.startswith(f"step ran\n{python}\n") and "JUPYTERHUB_API_TOKEN" not in child, child
    assert kernel.run("!srun printenv SLURM_JOB_ID") == hub.job_id(student)


def test_an_image_has_packages_of_its_own(hub, student, python):
    hub.stop(student)
    hub.start(student, image="base")
    kernel, terminal = hub.kernel(student), hub.terminal(student)
    assert kernel.run(HAS) == ""
    assert "Successfully installed cowsay" in kernel.run("%pip install cowsay")
    in_image = kernel.run(SCRIPT)
    assert in_image != python and terminal.run("python w.py") == in_image
    assert "moo" in terminal.run("cowsay -t moo") and "moo" in hub.terminal(student).run("env cowsay -t moo")
    ran = terminal.run("gpudesk run --wait w.py")
    assert "in the image base" in ran and f"\n{in_image}\n" in ran, ran
    assert "They are removed" in terminal.run("gpudesk packages reset --yes")
    assert hub.kernel(student).run(HAS) == ""
    hub.stop(student)


def test_a_package_that_breaks_every_kernel_is_left_out_until_the_student_resets(
    trial, hub, visit, student, python
):
    hub.stop(student)
    trial.put(student, f"{python}/lib/python3.13/site-packages/traitlets.py", "1 / 0")
    hub.start(student)
    assert hub.terminal(student).run(f'python -c "{HAS}"') == "cowsay tabulate tqdm"
    person = visit(student)
    person.open_notebook(hub, student)
    expect(person.run_cell("print(6 * 7)")).to_contain_text("42")
    person.screenshot("broken-packages")
    person.toast("died with the packages that you installed").get_by_role("button", name="Reset").click()
    person.page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(person.toast("Your own packages are removed")).to_be_visible()
    assert hub.kernel(student).run(f"import sys; print(sys.prefix); {HAS}") == python
