import pytest

from gpudesk.app.site import load_site, site_path
from gpudesk.core.errors import Refusal

SALZBURG = site_path("salzburg").read_text()


def load(tmp_path, content):
    path = tmp_path / "site.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_site(str(path))


def test_salzburg_has_the_papers_nodes_and_rules():
    site = load_site("salzburg")
    assert {name: node.gpus for name, node in site.nodes.items()} == {
        "c1": {"rtx2080ti": 8},
        "c2": {"a6000": 3},
    }
    students = site.groups["students"]
    assert (students.max_gpus, students.max_gpu_jobs, students.max_hours, students.gpu_hours) == (
        1,
        1,
        8,
        40,
    )
    assert site.groups["instructors"] == site.groups["faculty"]


@pytest.mark.parametrize(
    ("old", "new", "key", "suggestion"),
    [
        ("max_gpus =", "max_gpu =", "groups.students.max_gpu", 'Did you mean "max_gpus"?'),
        ('[on_demand]\neditor = "editor"', "", "profiles.rtx2080ti-on-demand.on_demand", "Add [on_demand]"),
        ('editor = "editor"', 'editor = "a6000"', "on_demand.editor", "Name one without."),
        ('editor = "editor"', 'editor = "cpu"', "on_demand.editor", "a profile of their own"),
        ('["cpu", "editor"]', '["cpu"]', "groups.enrolled.profiles", 'Add "editor"'),
        ("max_gpus =", "Max_GPUs =", "groups.students.Max_GPUs", 'Did you mean "max_gpus"?'),
        ("[freeipa]", "[freipa]", "freipa", 'Did you mean "freeipa"?'),
        ("max_hours = 8", 'max_hours = "8"', "groups.students.max_hours", "a whole number"),
        ("max_hours = 8", "max_hours = 0", "groups.students.max_hours", "greater than or equal to 1"),
        ("max_hours = 8", "", "groups.students.max_hours", "Add it"),
        ('["cpu", "editor"]', '["cpu", "rtx2080"]', "groups.enrolled.profiles", 'Did you mean "rtx2080ti"?'),
        ('["cpu", "editor"]', '"cpu"', "groups.enrolled.profiles", "a list"),
        ('nodes = ["c2"]', 'nodes = ["gpu7"]', "partitions.a6000.nodes", "Choose from: c1, c2."),
        ('nodes = ["c2"]', 'nodes = ["c 2"]', "partitions.a6000.nodes.0", "as Slurm spells it"),
        ('gpu = "a6000"', 'gpu = "rtx2080ti"', "profiles.a6000.gpu", "another partition"),
        ("cpus = 1\n", "cpus = 41\n", "profiles.cpu", "Lower cpus"),
        ("[nodes.c1]", '[nodes."c1;reboot"]', "nodes.c1;reboot", "as Slurm spells it"),
        ("[groups.students]", "[groups.Students]", "groups.Students", "lower-case letters"),
        ('"ipa.cluster.test"', '"https://ipa.cluster.test"', "freeipa.server", "no https://"),
        ('"/etc/gpudesk/public.key"', '"public.key"', "hub.key", 'starts with "/"'),
        ('key = "/etc/gpudesk/public.key"', "", "hub.key", "Set both"),
        ("format = 1", 'format = "1"', "format", "without quotes"),
        ('"Salzburg GPU cluster"', '""', "name", "This is empty"),
        ("format = 1", "format = 2", "format", "upgrade gpudesk"),
    ],
)
def test_a_mistake_gives_the_file_the_key_and_a_suggestion(tmp_path, old, new, key, suggestion):
    assert old in SALZBURG
    with pytest.raises(Refusal) as refusal:
        load(tmp_path, SALZBURG.replace(old, new))
    line = next(
        line for line in str(refusal.value).splitlines() if line.startswith(f"{tmp_path}/site.toml: {key}: ")
    )
    assert suggestion in line


def test_plain_http_is_refused_off_loopback(tmp_path):
    lines = [line for line in SALZBURG.splitlines() if "/etc/gpudesk/public" not in line]
    with pytest.raises(Refusal, match=r"hub\.listen: Passwords would cross the network"):
        load(tmp_path, "\n".join(lines))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding, line_end):
    text = SALZBURG.replace("Salzburg GPU cluster", "Universität")
    site = load(tmp_path, text.replace("\n", line_end).encode(encoding))
    assert site == load_site("salzburg").model_copy(update={"name": "Universität"})


@pytest.mark.parametrize(
    ("content", "message"),
    [("name = “curly”", "line 1"), ("", "format: This key is missing"), ("#" * 1_000_001, "1 MB at most")],
    ids=["syntax", "empty", "huge"],
)
def test_the_command_explains_a_bad_file_without_a_traceback(gpudesk, tmp_path, content, message):
    (tmp_path / "bad.toml").write_text(content)
    done = gpudesk("site", "check", tmp_path / "bad.toml")
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_another_encoding_is_refused_and_an_invisible_character_is_shown(tmp_path):
    with pytest.raises(Refusal, match="Line 2 is not UTF-8"):
        load(tmp_path, 'format = 1\nname = "Genève"'.encode("cp1252"))
    with pytest.raises(Refusal, match=r"'format =\\xa01'"):
        load(tmp_path, "format =\xa01")


def test_a_misspelt_site_name_gets_a_suggestion():
    with pytest.raises(Refusal, match='Did you mean "salzburg"'):
        load_site("salzberg")


@pytest.mark.parametrize(
    ("site", "old", "new", "key"),
    [
        ("salzburg", '"Europe/Vienna"', '"europe/wien"', "time_zone"),
        ("salzburg", "shares = 4\n", "", "profiles.rtx2080ti-share.share"),
        ("salzburg", "{ rtx2080ti = 8 }", "{ rtx2080ti = 8, a6000 = 1 }", "nodes.c1.gpus"),
        ("salzburg", "max_gpu_jobs = 1\n", "", "groups.students.max_waiting_jobs"),
        ("salzburg", 'students_group = "enrolled"', 'students_group = "faculty"', "courses.students_group"),
        ("salzburg", "[groups.students]", "[groups.course-a]", "groups.course-a"),
        ("salzburg", 'created_by = ["faculty"]', 'created_by = ["staff"]', "projects.created_by"),
        ("stars", "{ v100 = 3 }", "{ v100 = 1 }", "partitions.powerful.leave_one_gpu"),
        ("stars", "max_gpus = 1\napproval", "approval", "partitions.powerful.approval"),
        ("stars", "max_days = 14", "max_day = 14", "partitions.powerful.approval.max_day"),
        ("stars", '"fair-share"', '"fairshare"', "scheduling.order"),
        ("stars", '"gpudesk@cluster.test"', '"gpudesk"', "mail.sender"),
    ],
)
def test_a_rule_that_cannot_hold_is_named(tmp_path, site, old, new, key):
    text = site_path(site).read_text()
    assert old in text
    with pytest.raises(Refusal, match=f"site.toml: {key}: "):
        load(tmp_path, text.replace(old, new))


def test_the_check_counts_the_editors_that_fit_beside_gpus_of_another_partition(gpudesk):
    done = gpudesk("site", "check", "salzburg")
    assert "the partition editors has room for 110 editors." in done.stdout
