"""With real PyTorch on the CPU, in a Python that has nothing of gpudesk's: the next loss is the same, bit for bit."""

import pytest

from support.kernels import SAVE, notebooks, python_with_pytorch

pytestmark = pytest.mark.long
NETWORK = """
import numpy as np, pandas as pd, torch
from sklearn.preprocessing import StandardScaler
from torch import nn
torch.manual_seed(0); np.random.seed(0)
table = pd.DataFrame(np.random.rand(64, 4).astype("f4"))
scaler = StandardScaler().fit(table)
features = scaler.transform(table)
data = torch.utils.data.TensorDataset(torch.from_numpy(features), torch.rand(64, 4))
loader = torch.utils.data.DataLoader(data, batch_size=16, shuffle=True)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 4))
        self.layers[3].weight = self.layers[0].weight
    def forward(self, x):
        return self.layers(x) * gain
model, gain, steps = Net(), 1, []
model.layers[0].bias.register_hook(lambda gradient: gradient * gain)
optimiser = torch.optim.AdamW(model.parameters(), lr=0.1)
optimiser.register_step_post_hook(lambda *_: steps.append(1))
schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: 0.9 ** n)
def epoch():
    global loss
    for number, (x, y) in enumerate(loader):
        loss = ((model(x) - y) ** 2).mean()
        loss.backward()
        # The last batch's gradients are still there when the kernel is saved.
        if number % 2 == 0:
            optimiser.step(); optimiser.zero_grad(); schedule.step()
    return loss.item().hex(), len(steps)
epoch(); epoch();
"""
LANGUAGE_MODEL = """
import torch, transformers
transformers.logging.disable_progress_bar()
transformers.set_seed(0)
sizes = dict(vocab_size=50, n_positions=8, n_embd=16, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).save_pretrained("small")
model = transformers.AutoModelForCausalLM.from_pretrained("small").train()
optimiser = torch.optim.AdamW(model.parameters(), lr=0.01)
schedule = transformers.get_linear_schedule_with_warmup(optimiser, 2, 10)
def step():
    global output
    tokens = torch.randint(50, (4, 8))
    output = model(tokens, labels=tokens)
    output.loss.backward(); optimiser.step(); schedule.step(); optimiser.zero_grad()
    return output.loss.item().hex()
step(); step();
"""
CLASSIFIER = """
import numpy as np, pandas as pd
from sklearn import ensemble, linear_model, metrics
np.random.seed(0)
table = pd.DataFrame(np.random.rand(90, 3)); labels = table[0] > 0.5
forest = ensemble.RandomForestClassifier(3, warm_start=True).fit(table, labels)
linear = linear_model.SGDClassifier(loss="log_loss")
def step():
    forest.n_estimators += 1
    models = forest.fit(table, labels), linear.partial_fit(table, labels, [False, True])
    return [float(metrics.log_loss(labels, model.predict_proba(table))).hex() for model in models]
step();
"""
SHARING = """
import numpy as np, torch
a = np.zeros(8); of_array = torch.from_numpy(a[2:6]); t = torch.zeros(2, 4); of_tensor = t[:, ::2].numpy(); row = t[1]
gone = np.zeros(6); left, right = torch.from_numpy(gone[:4]), torch.from_numpy(gone[2:]); del gone
half = torch.ones(2, dtype=torch.bfloat16); sparse = torch.eye(2).to_sparse(); z = torch.tensor([1j]).conj()
grows = torch.zeros(1); own = torch.Generator().manual_seed(1); torch.set_default_dtype(torch.float64)
m = torch.nn.Identity(); m.register_forward_hook(lambda m, i, o: o * 2)
w = torch.ones(1, requires_grad=True); handle = w.register_hook(lambda g: g * 0)
setattr(torch.backends.cudnn, "deterministic", True); torch.set_num_threads(2)
"""
SHARED = """
of_array += 1; of_tensor[1:] += 2; row += 1; left += 1; grows.resize_(99)
m.register_forward_hook(lambda m, i, o: None); handle.remove(); w.sum().backward()
print(m(w), w.grad, torch.backends.cudnn.deterministic, torch.get_num_threads())
a, t, of_tensor, right, half, sparse, z, torch.rand(1, generator=own).item()
"""


@pytest.fixture(scope="module")
def new_notebook():
    with notebooks(python_with_pytorch(), imports=["torch", "pandas", "sklearn"]) as new_notebook:
        yield new_notebook


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (NETWORK, ["epoch()", "gain = 2; features[0] += 1; epoch()"]),
        (LANGUAGE_MODEL, ["step()", "step()"]),
        (CLASSIFIER, ["step()"]),
        (SHARING, [SHARED]),
    ],
    ids=["network", "language model", "classifier", "shared memory"],
)
def test_the_next_results_are_those_of_a_kernel_that_never_stopped(notebook, before, after):
    unbroken, restored = notebook.both_ways([before], after)
    assert restored == unbroken
    assert all(result and "Error" not in result for result in unbroken), unbroken


def test_a_loss_keeps_its_value_and_says_that_its_graph_is_gone(notebook):
    notebook.kernel("import torch; w = torch.ones(1, requires_grad=True); loss = (w * 3).sum()", SAVE)
    _, value, backward = notebook.kernel("pass", "loss.item()", "loss.backward()")
    assert value == "3.0" and "Run the forward pass again" in backward


def test_tensors_of_a_gpu_that_is_missing_stay_saved(notebook):
    as_if_on_a_gpu = "from gpudesk_notebook.variables import memory\n"
    as_if_on_a_gpu += "vars(memory)['bytes_by_device'] = lambda _: {'cuda:0': 2**30}"
    notebook.kernel(as_if_on_a_gpu, SAVE)
    for _ in range(2):
        assert "1.0 GB of tensors on cuda:0, which this notebook lacks" in notebook.kernel("pass")[0]
