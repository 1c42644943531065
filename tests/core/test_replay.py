"""What a GPU needs of the trainer, shown on a CPU that records and replays its operations."""

from collections import Counter
from itertools import count

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from studyrun.estimators import set_critics
from studyrun.estimators.recipe import RECIPES, Recipe
from studyrun.estimators.replicates import measure
from studyrun.estimators.training import epochs, optimiser
from studyrun.estimators.training.fitting import replicate_fits
from studyrun.estimators.training.graphs import Replayed, SlowStepWarning
from studyrun.estimators.training.trainer import train_critics
from studyrun.estimators.variants import VARIANTS, Kind, Variant
from studyrun.estimators.variants.mine import donsker_varadhan
from studyrun.tasks import GaussianMean
from studyrun.tasks.cell import Cell

pytestmark = pytest.mark.filterwarnings("error:The training step runs without")

CELL = Cell("gaussian-mean", GaussianMean("mi", 3, 0.3), 100)
CMI = Cell("gaussian-mean", GaussianMean("cmi", 3, 0.3), 100)
SMALL = {"width": 8, "depth": 2, "learning_rate": 0.02, "patience": 2, "max_epochs": 12}
# On a GPU, these wait for a value or copy one from the host.
WAITS = {"_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "equal"}


class EmulatedGraph(TorchDispatchMode):
    """Like a CUDA graph, it repeats operations on the same memory, with host values frozen."""

    def __init__(self):
        super().__init__()
        self.operations, self.is_fresh = [], True

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        self.operations.append((operation, (args, kwargs or {}), result))
        return result

    def capture_begin(self, capture_error_mode):
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    @torch.no_grad()
    def replay(self):
        if self.is_fresh:  # unlike a real capture, recording has already run them once
            self.is_fresh = False
            return
        for operation, arguments, result in self.operations:
            args, kwargs = tree_map_only(torch.Tensor, torch.detach, arguments)
            found = operation(*args, **kwargs)
            if not any(returned.alias_info for returned in operation._schema.returns):
                for old, new in zip(tree_leaves(result), tree_leaves(found), strict=True):
                    if old is not None:
                        old.copy_(new)

    @property
    def kernels(self):
        return [op.overloadpacket.__name__ for op, *_ in self.operations if not op.is_view]


@pytest.fixture
def graphs(monkeypatch):
    """The graphs that are captured from here on."""
    made = []
    monkeypatch.setattr(torch.cuda, "CUDAGraph", lambda: made.append(EmulatedGraph()) or made[-1])
    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", lambda: 0)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", lambda mode: None)
    monkeypatch.setattr(epochs, "_repeatable", lambda work, state, *_: Replayed(work, state))
    monkeypatch.setattr(set_critics, "_sorted", lambda values: values.sort().values)  # as on a GPU
    return made


@pytest.mark.parametrize(
    "knobs",
    [
        {"protocol": "holdout", "shuffle": "permutation", "negatives": 2},
        {"protocol": "stream", "variant": "mine-ema"},
        {"critic": "quadratic", "debias": True, "averaging": 0.9, "weight_decay": 0.1},
        {"stopping": "fixed", "schedule": "cosine", "weight_decay": 1, "max_epochs": 3},
        *(
            {"critic": name, "max_epochs": 3} | on_cmi
            for name in ("sorted", "deep-sets")
            for on_cmi in ({}, {"contexts": "all"})
        ),
        {"critic": "selection", "max_epochs": 3, "contexts": "all"},
        *({"variant": name, "negatives": 2, "max_epochs": 3} for name in VARIANTS),
    ],
    ids=str,
)
def test_a_replayed_fit_is_the_plain_one_and_never_waits(knobs, request, monkeypatch):
    cell, recipe = CMI if "contexts" in knobs else CELL, Recipe(**SMALL | knobs)
    plain = measure(cell, recipe, 3, device="cpu")
    graphs = request.getfixturevalue("graphs")
    monkeypatch.setitem(epochs._COST_OF_DROPPING, "cpu", 2000)  # stopped fits stay for a while
    replayed = measure(cell, recipe, 3, device="cpu")
    assert replayed.estimates == pytest.approx(plain.estimates, abs=1e-5)
    assert replayed.epochs == plain.epochs
    assert graphs
    assert not WAITS & {kernel for graph in graphs for kernel in graph.kernels}


@pytest.mark.parametrize("knobs", [{"shuffle": "permutation"}, {"critic": "quadratic"}], ids=str)
def test_an_epoch_mixes_in_no_tensor_of_the_host(knobs, monkeypatch):
    """torch's `meta` device holds no values, and refuses to meet a CPU's tensors."""
    monkeypatch.setattr(optimiser, "adam", lambda *args, **kwargs: None)  # it has no such kernel
    recipe = Recipe(stopping="fixed", schedule="cosine", averaging=0.9, weight_decay=1, **knobs)
    recipe = recipe.replace(max_epochs=2)
    fits, layout = replicate_fits(CELL, recipe, 0), recipe.lay_out(CELL)
    stack = train_critics(fits, CELL.task, recipe, layout, torch.device("meta"))
    assert all(weight.is_meta for weight in stack.weights)


def test_the_paper_recipe_keeps_to_its_operations_and_transfers(graphs, monkeypatch):
    calls, send = Counter(), epochs.send
    monkeypatch.setattr(epochs, "send", lambda *args: calls.update(["send"]) or send(*args))
    recipe = RECIPES["paper"].replace(max_epochs=6, activation="relu")
    measure(CELL, recipe, 8, device="cpu")
    step, end_of_epoch = graphs
    assert len(step.kernels) <= 70
    assert len(end_of_epoch.kernels) <= 45
    assert calls["send"] == 6 + 1  # each epoch's shuffles are drawn during the one before


def test_a_step_that_cannot_be_captured_runs_plainly(request, monkeypatch):
    def refuse(graph):
        graph.__exit__(None, None, None)
        raise RuntimeError("operation not permitted when stream is capturing")

    expected = measure(CELL, Recipe(**SMALL), 2, device="cpu")
    request.getfixturevalue("graphs")
    monkeypatch.setattr(EmulatedGraph, "capture_end", refuse)
    with pytest.warns(SlowStepWarning, match="not permitted"):
        assert measure(CELL, Recipe(**SMALL), 2, device="cpu").estimates == expected.estimates


def test_a_loss_with_a_memory_on_the_host_is_not_replayed(graphs):
    calls = count()
    counting = Variant(
        "Counting",
        Kind.LOWER,
        donsker_varadhan,
        lambda *args: next(calls) - donsker_varadhan(*args),
    )
    with pytest.warns(SlowStepWarning, match="a replay gave other values"):
        found = measure(CELL, Recipe(variant=counting, **SMALL), 2, device="cpu")
    expected = measure(CELL, Recipe(**SMALL), 2, device="cpu")
    assert found.estimates == pytest.approx(expected.estimates, abs=1e-6)
