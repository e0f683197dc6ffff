"""On sites that are made up at random, no offered choice exceeds a limit."""

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gpudesk.adapters.slurm.jobs import read_minutes
from gpudesk.app.site import Site, load_site
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.mistakes import meaning_mistakes
from gpudesk.policy.associations import wanted_accounting
from gpudesk.policy.choice import choose
from gpudesk.policy.offers import offers_for
from gpudesk.policy.qos import partition_qos
from gpudesk.policy.records import Course, Project, Records

STARS = load_site("stars").model_dump(exclude_none=True)
WITH_GPU = [name for name, profile in STARS["profiles"].items() if "gpu" in profile]


def limits(**highest):
    return st.fixed_dictionaries({}, optional={key: st.integers(1, most) for key, most in highest.items()})


@st.composite
def sites(draw):
    def group():
        always = {"profiles": draw(st.lists(st.sampled_from(["cpu", *WITH_GPU]), min_size=1, unique=True))}
        return (
            always
            | {"max_hours": draw(st.integers(1, 12))}
            | draw(limits(max_gpus=4, gpu_hours=20, cpus_per_gpu=8, memory_gb_per_gpu=64))
        )

    rules = {
        "groups": {name: group() for name in ("members", "neighbours", "students")},
        "nodes": {
            name: node | {"gpus": {model: draw(st.integers(2, 6)) for model in node["gpus"]}}
            for name, node in STARS["nodes"].items()
        },
        "partitions": STARS["partitions"]
        | {"standard": STARS["partitions"]["standard"] | draw(limits(max_gpus=4))},
        "projects": {"created_by": ["members"], **draw(limits(max_gpus=4, gpu_hours=20))},
        "courses": {
            "instructors": ["members"],
            "students_group": "students",
            "profiles": WITH_GPU,
            "max_gpu_hours": 10,
        },
    }
    site = Site.model_validate(STARS | rules)
    assume(not meaning_mistakes(site))
    return site


def amounts(tres):
    pairs = (item.split("=") for item in tres.split(",") if item)
    return {
        name: int(text[:-1]) * {"G": 1, "T": 1024}[text[-1]] if name == "mem" else int(text)
        for name, text in pairs
    }


def every_choice(site, offers):
    for offer in offers.values():
        for project in ["", *(project.name for project in offer.projects)]:
            for gpus in range(8):
                for hours in (1, offer.most_hours(gpus, None), offer.max_hours, offer.max_hours + 1):
                    try:
                        yield choose(
                            site,
                            offers,
                            {"profile": offer.name, "gpus": gpus, "hours": hours, "project": project},
                            {},
                        )
                    except Refusal:
                        assert (
                            project
                            or gpus not in offer.gpus
                            or not 0.25 <= hours <= offer.most_hours(gpus, None)
                        )


@settings(max_examples=40)
@given(
    site=sites(),
    groups=st.sets(
        st.sampled_from(["members", "neighbours", "students", "project-p", "course-c"]), min_size=2
    ),
    granted=st.integers(0, 9),
    course=st.builds(
        Course,
        st.just("c"),
        st.just("C"),
        st.just("owner"),
        st.sets(st.sampled_from(WITH_GPU), max_size=3).map(tuple),
        st.integers(1, 30),
    ),
)
def test_no_offered_choice_exceeds_a_limit_of_the_site_file_or_of_slurm(site, groups, granted, course):
    records = Records(
        (Project("p", "P", "owner"),), (course,), {("user", "powerful"): granted} if granted else {}
    )
    slurm = wanted_accounting(site, {"user": groups}, records)
    for choice in every_choice(site, offers_for(site, groups, records, "user")):
        job, rules = choice.resources, site.groups[site.group_of(groups)]
        partition = site.partitions[job.partition]
        size = job.gpus / (site.gpus[job.gpu_model].shares if job.share else 1)

        assert choice.offer.profile_name in (course.profiles if choice.offer.course else rules.profiles)
        assert job.minutes <= 60 * (partition.best_effort_hours or rules.max_hours)
        is_granted = job.partition == "powerful" and granted > 1 and not choice.offer.course
        assert size <= (
            min(granted, 7) if is_granted else min(rules.max_gpus or 99, partition.max_gpus or 99)
        )
        if size:
            assert job.cpus <= max(1, (rules.cpus_per_gpu or 99) * size)
            assert job.memory_gb <= max(1, (rules.memory_gb_per_gpu or 999) * size)
        if size and partition.leave_one_gpu:
            assert all(size < node.gpus.get(job.gpu_model, 99) for node in site.nodes_of(job.partition))

        association, qos = slurm.members[job.account, "user"], slurm.qos[job.qos]
        assert job.qos in association["QOS"].split(",")
        assert job.minutes <= read_minutes(qos.get("MaxWall") or association["MaxWall"])
        asked = {
            "cpu": job.cpus,
            "mem": job.memory_gb,
            "billing": size * 1000,
            "gres/gpu": 0 if job.share else job.gpus,
        }
        asked[f"gres/{'shard' if job.share else 'gpu'}:{job.gpu_model}"] = job.gpus
        of_partition = slurm.qos.get(partition_qos(site).get(job.partition), {})
        for holder in (qos, of_partition, association, slurm.accounts[job.account]):
            for key in ("MaxTRES", "MaxTRESPU", "MaxTRESPerNode", "GrpTRES", "GrpTRESMins"):
                for resource, limit in amounts(holder.get(key, "")).items():
                    if not (is_granted and holder is of_partition and resource == "gres/gpu"):
                        assert (
                            asked.get(resource, 0) * (job.minutes if key.endswith("Mins") else 1) <= limit
                        ), (key, resource)
