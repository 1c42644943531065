"""Which worker runs each trial, on a simulated cluster with a simulated clock."""

import json
import logging
import math
import random
from collections import Counter
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest
import torch
from harness import TINY, grid, write_study
from hypothesis import given, settings
from hypothesis import strategies as st

from studyrun.estimators import devices
from studyrun.runtime.jobs import Jobs
from studyrun.runtime.placement import Node, Placement
from studyrun.tuning.plan.study_file import load_study
from studyrun.tuning.racing import rounds, widest_first_round
from studyrun.tuning.record import Record
from studyrun.tuning.search import worker as trial_worker
from studyrun.tuning.search.demand import Demand, Demands, EarliestFinish
from studyrun.tuning.search.dispatcher import Dispatcher
from studyrun.tuning.search.pool import Pool
from studyrun.tuning.search.scheduler import Scheduler
from studyrun.tuning.trial import Job

GIB = 2**30
START_SECONDS = 3
NEURAL = Demand(cpu_seconds=1000, gpu_seconds=1)
ON_CORE = Demand(cpu_seconds=5)


class Simulation:
    """Runs stages of trials, each after the last has ended. Workers on one GPU take turns.

    Like Ray, it starts a worker only where its resources are free, and fills one GPU at a time.
    A GPU is `gpu_slowness` times as slow as the demands say.
    """

    def __init__(self, nodes, stages, gpus=None, gpu_bytes=80 * GIB, gpu_slowness=1):
        self.nodes = {str(number): Node(*node) for number, node in enumerate(nodes)}
        self.pool = Pool(gpus, sum(map(len, stages)))
        self.gpu_bytes, self.gpu_slowness = gpu_bytes, gpu_slowness
        self.now, self.starts, self.ran, self.stacks = 0.0, 0, [], []
        self.homes, self.left, self.began = {}, {}, {}
        most = 1 + sum(node.slots for node in self.nodes.values())
        for stage in stages:
            trials = list(enumerate(stage))
            while trials or self.pool.waiting or self.pool.running:
                while trials and len(self.pool.waiting) + len(self.pool.running) < most:
                    self.pool.waiting.update([trials.pop(0)])
                self._plan()
                self._advance()

    def _plan(self):
        for worker in self.pool.plan(self.nodes, self.now):
            if worker.ready:
                demand = self.pool.running[worker.trial]
                on_gpu = demand.gpu_seconds * self.gpu_slowness
                self.left[worker] = on_gpu if worker.share else demand.cpu_seconds
                self.began[worker] = self.now
                self.stacks.append(len(worker.trials))
                self.ran += [
                    (self.pool.running[trial], worker.share, self.homes[worker])
                    for trial in worker.trials
                ]
        for worker in [w for w in self.homes if w.name not in self.pool.workers]:
            del self.homes[worker]
            self.left.pop(worker, None)
        for worker in self.pool.workers.values():
            if worker not in self.homes and (home := self._home(worker)):
                self.homes[worker], self.left[worker] = home, START_SECONDS
                self.starts += 1

    def _home(self, worker):
        for name, node in self.nodes.items():
            here = {w: gpu for w, (where, gpu) in self.homes.items() if where == name}
            if worker.node not in (None, name) or len(here) == node.slots:
                continue
            if not worker.share:
                return name, None
            loads = {g: sum(w.share for w in here if here[w] == g) for g in range(node.gpus)}
            if free := [gpu for gpu in loads if loads[gpu] + worker.share <= 1]:
                return name, max(free, key=loads.get)
        return None

    def _advance(self):
        assert self.left, "trials wait, and nothing runs or starts"
        busy = Counter(self.homes[w] for w in self.left if w.ready)
        slowness = {w: busy[self.homes[w]] if w.ready and w.share else 1 for w in self.left}
        first = min(self.left, key=lambda worker: self.left[worker] * slowness[worker])
        step = self.left[first] * slowness[first]
        self.now += step
        self.left = {w: left - step / slowness[w] for w, left in self.left.items() if w != first}
        if first.ready:
            self.pool.finished(first, self.now - self.began[first], self.now)
        else:
            self.pool.started(first, *self.homes[first], self.gpu_bytes, self.now)


def study(speed_up, seed=0, seconds=20):
    """A search, a confirmation and its follow-ups, of trials whose sizes differ tenfold."""
    rng = random.Random(seed)
    sizes = [[seconds * 10 ** rng.uniform(-0.5, 0.5) for _ in range(n)] for n in (150, 20, 30)]
    return [[Demand(size, size / speed_up) for size in stage] for stage in sizes]


@pytest.mark.parametrize("speed_up", [0.5, 2, 5, 20, 200])
def test_a_gpu_beside_16_cores_is_never_slower_than_the_cores(speed_up):
    stages = study(speed_up)
    assert Simulation([(16, 1)], stages).now <= Simulation([(16, 0)], stages).now


@pytest.mark.parametrize("speed_up", [2, 5, 20])
def test_a_gpu_that_is_far_slower_than_expected_costs_little(speed_up):
    stages = study(speed_up)
    alone = Simulation([(16, 0)], stages).now
    assert Simulation([(16, 1)], stages, gpu_slowness=3).now <= 1.1 * alone


def test_a_fast_gpu_never_waits_for_a_core():
    stages = study(200, seconds=200)
    run = Simulation([(16, 1)], stages)
    on_gpu = sum(demand.gpu_seconds for stage in stages for demand in stage)
    assert run.now <= on_gpu + 2 * START_SECONDS


@pytest.mark.parametrize(
    ("nodes", "trials", "need", "shares"),
    [
        ([(8, 0)], 40, 1, {0}),
        ([(16, 1)], 40, 1, {0.25}),
        ([(16, 1)], 40, 30, {0.5}),
        ([(16, 1)], 40, 60, {1}),
        ([(16, 1)], 40, 200, {1}),
        ([(16, 1), (8, 4)], 100, 1, {0.25, 0.5}),
        ([(64, 4)], 4, 1, {1}),
    ],
)
def test_a_share_has_the_memory_and_leaves_no_gpu_unused(nodes, trials, need, shares):
    run = Simulation(nodes, [[replace(NEURAL, gpu_bytes=need * GIB)] * trials])
    assert {share for _, share, _ in run.ran} == shares
    assert len({home for _, share, home in run.ran if share}) == sum(gpus for _, gpus in nodes)


def test_one_large_trial_does_not_keep_the_others_from_sharing():
    run = Simulation([(16, 1)], [[replace(NEURAL, gpu_bytes=60 * GIB)], [NEURAL] * 200])
    assert (run.ran[0][1], run.ran[-1][1]) == (1, 0.25)


@pytest.mark.parametrize(("gpus", "shares"), [(0, {0}), (0.4, {0.4}), (None, {0, 0.25})])
def test_a_chosen_share_holds_for_all_trials_that_can_use_a_gpu(gpus, shares):
    run = Simulation([(8, 1)], [[NEURAL, Demand(0.1, 1), ON_CORE] * 10], gpus)
    assert {share for demand, share, _ in run.ran if demand != ON_CORE} == shares
    assert {share for demand, share, _ in run.ran if demand == ON_CORE} == {0}


@pytest.mark.parametrize(
    ("nodes", "seconds", "widest"),
    [((16, 1), 1, 10), ((16, 4), 1, 4), ((16, 1), 30, 1), ((4, 0), 1, 1)],
)
def test_alike_trials_share_a_stack_on_a_gpu_while_that_helps(nodes, seconds, widest):
    run = Simulation([nodes], [[replace(NEURAL, gpu_seconds=seconds, stack="alike")] * 16])
    assert (max(run.stacks), sum(run.stacks)) == (widest, 16)


def test_jobs_that_share_a_stack_each_run_their_own_race(tmp_path):
    plan = load_study(tmp_path / write_study(tmp_path, TINY))
    cells = [cell.to_dict() for cell in plan.regimes[0].seen]
    recipe = {"variant": "smile", "width": 4, "depth": 1, "max_epochs": 3}
    exact, hopeless = ([[error] * 4] * len(cells) for error in (1e-6, 100))
    jobs = [
        Job("mi", "search", "proposal", recipe | {"clip": clip}, cells, 4, seed=0, rival=rival)
        for clip, rival in [(0.01, exact), (0.1, hopeless), (5, None)]
    ]
    assert len({Demands(plan).of(job).stack for job in jobs}) == 1
    together = trial_worker.measure_jobs(jobs, plan.code, "cpu")
    assert [len(found[0].estimates) for found in together] == [2, 4, 4]
    for job, found in zip(jobs, together, strict=True):
        [alone] = trial_worker.measure_jobs([job], plan.code, "cpu")
        assert found[-1].estimates == pytest.approx(alone[-1].estimates, abs=1e-5)


def test_a_failed_stack_is_taken_apart_and_a_trial_gets_a_whole_gpu_if_need_be(
    tmp_path, monkeypatch
):
    for module in devices, trial_worker:
        monkeypatch.setattr(module, "choose_device", lambda name=None: torch.device("cpu"))
    monkeypatch.setattr(Placement, "nodes", lambda self, fresh=False: {"only": Node(2, 1)})
    moods = ["fine", "large", "greedy"]
    text = "[resources]\ngpus = 0.5\n" + grid("g", "methods.py:OnGpu", mood=moods, replicates=1)
    plan = load_study(tmp_path / write_study(tmp_path, text))
    record = Record.of(plan, tmp_path)
    scheduler, stacks = Scheduler(plan, record), []
    dispatcher = Dispatcher(scheduler, wait=False, listener=lambda *_: None, launched=0)

    def step(config):
        if not (jobs := [Job(**job) for job in json.loads(config["jobs"])]):
            return {"node": "only", "gpu": "0", "gpu_bytes": 80 * GIB}
        stacks.append(len(jobs))
        try:
            outcomes = trial_worker.run_jobs(jobs, plan.code, 1, config["gpu_share"])
        except trial_worker.ShareTooSmallError:
            return {"out_of_memory": True}
        return {"outcomes": json.dumps(list(map(asdict, outcomes)))}

    while scheduler.left:
        config = dispatcher.suggest("any")
        if config["node"] and (worker := dispatcher.pool.workers.get(config["worker"])):
            dispatcher.reported(worker, step(config))
    assert stacks[:2] == [3, 1]
    found = {trial.job.cells[0]["mood"]: trial.outcome for trial in record.trials}
    assert [found[mood].failure is None for mood in moods] == [True, True, False]
    assert "ALLOC_FAILED" in found["greedy"].failure
    assert found["large"].place["gpu_share"] == found["greedy"].place["gpu_share"] == 1


def test_trials_that_cannot_use_a_gpu_get_all_the_cores():
    assert Simulation([(16, 1)], [[ON_CORE] * 32]).now == START_SECONDS + 2 * 5


@pytest.mark.parametrize("cores", [2, 4, 16])
def test_workers_of_both_kinds_stay_warm_between_stages(cores):
    stages = [[NEURAL, ON_CORE] * 10, [NEURAL] * 3, [ON_CORE] * 3] * 10
    assert Simulation([(cores, 1)], stages).starts <= cores + 4


def test_idle_cpu_workers_give_a_gpu_trial_its_core():
    run = Simulation([(4, 1), (4, 0)], [[ON_CORE] * 8, [NEURAL]])
    assert run.now == 2 * START_SECONDS + 5 + 1


demands = st.builds(
    Demand,
    cpu_seconds=st.floats(0.1, 100),
    gpu_seconds=st.floats(0.1, 100) | st.just(math.inf),
    gpu_bytes=st.sampled_from([GIB, 30 * GIB, 60 * GIB]),
    whole_gpu=st.sampled_from([False, False, True]),
)


@settings(deadline=None, max_examples=40, derandomize=True)
@given(
    nodes=st.lists(st.tuples(st.integers(1, 8), st.integers(0, 3)), max_size=2),
    first=st.tuples(st.integers(1, 8), st.integers(1, 3)),
    stages=st.lists(st.lists(demands, min_size=1, max_size=20), min_size=1, max_size=3),
    gpus=st.sampled_from([None, None, 0, 0.3, 1]),
)
def test_every_trial_runs_once_on_a_worker_that_suits_it(nodes, first, stages, gpus):
    stages = [stage + 3 * [replace(stage[0], stack=stage[0])] for stage in stages]
    run = Simulation([first, *nodes], stages, gpus)
    assert Counter(demand for demand, *_ in run.ran) == Counter(d for s in stages for d in s)
    for demand, share, _ in run.ran:
        if share:
            assert math.isfinite(demand.gpu_seconds)
            assert share == 1 or not demand.whole_gpu
            assert gpus or share * 80 * GIB >= demand.gpu_bytes


def test_a_core_takes_a_trial_only_if_it_would_end_it_first():
    earliest, demand = EarliestFinish(), Demand(cpu_seconds=50, gpu_seconds=5)
    assert earliest.devices(demand, backlog=40, sharers=4) == ("gpu",)
    assert earliest.devices(demand, backlog=50, sharers=4) == ("cpu", "gpu")
    assert earliest.devices(replace(demand, cpu_seconds=20), backlog=50, sharers=4) == ("cpu",)
    earliest.observe(demand, "cpu", 500)
    assert earliest.devices(demand, backlog=50, sharers=4) == ("gpu",)


def test_trials_that_are_judged_by_their_time_keep_to_gpus(tmp_path):
    plan = load_study(tmp_path / write_study(tmp_path, TINY))
    cells = [cell.to_dict() for cell in plan.regimes[0].seen]
    job = Job("mi", "search", "proposal 1", {}, cells, replicates=2, seed=0)
    assert Demands(plan).of(replace(job, recipe={"method": "ksg"})) == Demand()
    assert math.isfinite(Demands(plan).of(job).cpu_seconds)
    assert math.isinf(Demands(plan).of(replace(job, most_seconds=5)).cpu_seconds)
    assert math.isinf(Demands(replace(plan, objectives=["error", "cost"])).of(job).cpu_seconds)


@pytest.mark.parametrize(
    ("fixed_cost", "ends"), [(0, [4, 8, 16, 20]), (5, [8, 16, 20]), (100, [20])]
)
def test_a_race_on_a_gpu_begins_as_wide_as_is_cheap(fixed_cost, ends):
    first = widest_first_round(20, lambda replicates: fixed_cost + replicates)
    assert [numbers.stop for numbers in rounds(20, first)] == ends


def test_a_client_of_the_jobs_api_leaves_logging_as_it_was(monkeypatch):
    client = SimpleNamespace(list_jobs=list)
    monkeypatch.setattr("ray.job_submission.JobSubmissionClient", lambda address: client)
    before = logging.root.manager.disable
    Jobs("http://127.0.0.1:9")
    assert logging.root.manager.disable == before
