"""A card's size: what Slurm is asked for, and what the card says beforehand."""

from playwright.sync_api import expect


def test_the_size_reaches_slurm_and_an_on_demand_editor_stays_small(cluster, hub):
    job = cluster.slurm.job(hub.start("faculty1", profile="a6000", cpus=32, memory_gb=90))
    assert (job.cpus, job.memory_mb) == (32, 90 * 1024)
    assert cluster.slurm.job(hub.start("student1", profile="rtx2080ti-on-demand", cpus=3)).cpus == 1
    assert "at most 4" in hub.refusal("student2", profile="rtx2080ti-on-demand", cpus=5)


def test_the_card_remembers_the_size_and_its_wait_follows_it(cluster, hub, visit):
    hub.start("faculty1", profile="a6000", cpus=12, modules=["cuda", "fftw"])
    hub.stop("faculty1")
    batch = ["sbatch", "--partition=a6000", "--gres=gpu:1", "--cpus-per-task=110", "--mem=460G"]
    cluster.slurm.execute(*batch, user="faculty2")
    cluster.clock.advance(10)
    person = visit("faculty1")
    person.open("/hub/spawn")
    card = person.card("a6000")
    expect(card.get_by_label("CPUs, up to 42")).to_have_value("12")
    expect(card.get_by_label("Modules")).to_have_value("cuda fftw")
    expect(card).to_contain_text("Starts now.")
    card.get_by_label("RAM").fill("60")
    expect(card).to_contain_text("Only 18 CPUs and 52 GB of RAM are free")
    expect(card.get_by_role("button")).to_have_text("Join the queue")
    card.get_by_label("CPUs").fill("60")
    expect(card).to_contain_text("Choose at most 42, or more GPUs")
    card.get_by_label("GPUs").select_option("2")
    expect(card.get_by_label("CPUs, up to 84")).to_have_attribute("placeholder", "8")
