import pytest

from gpudesk.app.site import load_site
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.site import GpuModel, Node
from gpudesk.policy.gres_conf import gres_conf
from gpudesk.policy.slurm_conf import slurm_conf

MODELS = {
    "a100": GpuModel(name="A100", memory_gb=40, shares=4),
    "v100": GpuModel(name="Tesla V100", memory_gb=32, shares=4),
    "rtx2080ti": GpuModel(name="RTX 2080 Ti"),
    "2080_ti": GpuModel(name="RTX 2080 Ti"),
    "a100-80": GpuModel(name="A100-80"),
    "2g.10gb": GpuModel(name="A slice", slice_of="a100"),
}


def site_with(gpus):
    site = load_site("salzburg")
    nodes = {name: Node(cpus=8, memory_gb=64, gpus=gpus if name == "c1" else {}) for name in site.nodes}
    return site.model_copy(update={"gpus": MODELS, "nodes": nodes})


@pytest.mark.parametrize(
    "gpus", [{"a100": 2, "v100": 2}, {"a100": 2}, {"2g.10gb": 3}, {"2080_ti": 1, "2g.10gb": 3}]
)
def test_slurm_detects_which_device_file_is_which_model(gpus):
    assert gres_conf(site_with(gpus)) == "NodeName=c1 AutoDetect=nvml\n"


@pytest.mark.parametrize("model", ["rtx2080ti", "a100-80"])
def test_a_node_with_one_model_keeps_a_type_that_slurm_may_not_find(model):
    assert gres_conf(site_with({model: 2})).splitlines() == [
        f"NodeName=c1 Name=gpu Type={model} File=/dev/nvidia{number}" for number in (0, 1)
    ]


@pytest.mark.parametrize("model", ["rtx2080ti", "a100-80"])
def test_beside_another_model_such_a_type_is_refused(model):
    with pytest.raises(Refusal, match=f"rename gpus.{model} to a part of that"):
        gres_conf(site_with({model: 1, "v100": 1}))


def test_only_the_shards_of_two_models_go_without_a_type():
    assert "Gres=gpu:a100:2,shard:a100:8\n" in slurm_conf(site_with({"a100": 2}))
    assert "Gres=gpu:a100:2,gpu:v100:1,shard:12\n" in slurm_conf(site_with({"a100": 2, "v100": 1}))
