from gpudesk.adapters.slurm.jobs import Job
from gpudesk.app.site import load_site
from gpudesk.policy.jobs_over_limit import full_nodes, split_at_limit

SITE = load_site("stars")


def job(number, uid, gpus=1, account="gpudesk-members", node="small1"):
    return Job(
        str(number),
        uid,
        "RUNNING",
        "",
        ("standard",),
        account,
        start=number,
        end=100 - number,
        node=node,
        gpus=gpus,
    )


def test_the_oldest_jobs_that_fit_stay():
    jobs = [job(1, 1, gpus=3), job(2, 1), job(3, 1)]
    assert split_at_limit(1, jobs) == ([jobs[1]], [jobs[0], jobs[2]])


def test_a_project_that_fills_a_node_gives_up_its_newest_job():
    jobs = [job(number, uid=number, account="gpudesk.project.p") for number in (1, 2, 3)]
    assert list(full_nodes(SITE, jobs)) == [(jobs[2], jobs[1])]


def test_several_people_may_fill_a_node_and_other_accounts_are_left_alone():
    assert list(full_nodes(SITE, [job(number, uid=number) for number in (1, 2, 3)])) == []
    assert list(full_nodes(SITE, [job(number, 1, account="physics") for number in (1, 2, 3)])) == []
    assert list(full_nodes(SITE, [job(1, 1, gpus=2), job(2, 1, gpus=2, node="small2")])) == []


def test_best_effort_counts_toward_a_node_and_yields_first():
    best_effort = job(1, 1, gpus=2, node="ampere")._replace(
        partitions=("best-effort",), qos="gpudesk.best-effort.members"
    )
    normal = job(2, 1, node="ampere")._replace(partitions=("powerful",))
    assert list(full_nodes(SITE, [best_effort, normal])) == [(best_effort, normal)]
