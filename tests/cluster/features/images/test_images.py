"""A notebook whose kernels run in a container image."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.long
WHERE = """
import getpass, os, numpy
print(os.environ["APPTAINER_CONTAINER"].startswith("/data/images/base/"), os.path.exists("/usr/bin/sbatch"))
print(os.getuid(), getpass.getuser(), os.environ["CUDA_VISIBLE_DEVICES"].isdigit())
"""


def test_a_kernel_runs_in_the_image_as_the_user_with_the_gpu_the_home_and_the_panel(trial, hub, visit):
    hub.start("student1", profile="rtx2080ti", image="base")
    kernel = hub.kernel("student1")
    uid = trial.run("id", "-u", user="student1")
    assert kernel.run(WHERE).split() == ["True", "False", uid, "student1", "True"]
    kernel.run("import pathlib; (pathlib.Path.home() / 'from-image.txt').write_text('kept')")
    assert trial.run("sh", "-c", "cat from-image.txt; rm from-image.txt", user="student1") == "kept"

    student = visit("student1")
    student.open_notebook(hub, "student1")
    shown = student.run_cell("from gpudesk_notebook import panel; panel()")
    expect(shown).to_contain_text("0.0 of 11.0 GB")
    kernel.run("import simulated_gpu; simulated_gpu.use(gb=2.5)")
    expect(shown).to_contain_text("Unnamed kernel 2.5 GB")
