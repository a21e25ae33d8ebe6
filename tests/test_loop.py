"""The training loop alone, on a task that has nothing to do with text. Nothing here is exported."""

import copy
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional

from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.training.engine import loop
from glyphsmith.training.engine.devices import Device
from glyphsmith.training.engine.loop import CollapseDetector, State, Trainer, Watcher
from glyphsmith.training.engine.schedule import rate_factor
from glyphsmith.training.engine.task import Result, Task, Validation
from glyphsmith.training.nets.trainable import Trainable

CPU = Device("cpu", "float32")


class Quadrants(Trainable):
    """Tells in which quadrant a point lies. Its convolution is laid out in memory as a real network's is."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.body = nn.Sequential(nn.Linear(2, 64), nn.Unflatten(1, (16, 2, 2)), nn.Conv2d(16, 16, 2), nn.Flatten())
        self.output = nn.Sequential(nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 4))

    def forward(self, points):
        return self.output(self.body(points))

    def stages(self):
        return [self.body]

    def decayed(self):
        return [weight for weight in self.parameters() if weight.ndim > 1]

    def output_layer(self):
        return self.output


def points_and_quadrants(seed, count):
    points = torch.randn(count, 2, generator=torch.Generator().manual_seed(seed))
    return points, 2 * (points[:, 0] > 0) + (points[:, 1] > 0)


class QuadrantTask(Task):
    steps_per_epoch, loss_divisor = 10, 16

    def __init__(self):
        self.network = Quadrants()

    def batches(self, step):
        return [points_and_quadrants(1 + step, 16)]

    def loss(self, batch, guidance):
        return functional.cross_entropy(self.network(batch[0]), batch[1], reduction="sum")

    def count_targets(self, batch):
        return len(batch[1])

    @torch.no_grad()
    def validate(self, network, step):
        points, quadrants = points_and_quadrants(0, 200)
        error = float((network(points).argmax(1) != quadrants).float().mean())
        loss = float(functional.cross_entropy(network(points), quadrants))
        return Validation(Result(step, loss, error, 1 - error, {}), {}, [], 200)


class Keeper(Watcher):
    """Keeps what a checkpoint would, at each step."""

    def __init__(self):
        self.states, self.tensors, self.validated_steps = {}, {}, []

    def validated(self, state, validation):
        self.validated_steps.append(state.step)

    def paused(self, state, tensors, is_notable):
        self.states[state.step], self.tensors[state.step] = state.model_dump(), copy.deepcopy(tensors())


def trained(task, **settings):
    keeper = Keeper()
    trainer = Trainer(task, LoopSettings(**settings), CPU, [keeper])
    trainer.begin()
    trainer.run()
    return trainer.state, keeper


@pytest.mark.parametrize(
    ("optimiser", "rate"),
    {
        "adamw": 0.01, "muon": 0.01, "adam": 0.01, "sgd": 0.2, "momentum": 0.05, "nesterov": 0.05, "adadelta": 20,
        "adagrad": 0.1, "rmsprop": 0.001,
    }.items(),
)  # fmt: skip
def test_each_optimiser_learns_and_resumes_exactly(optimiser, rate):
    settings = {"optimiser": optimiser, "learning_rate": rate, "steps": 60, "validations": 1}
    state, whole = trained(QuadrantTask(), **settings)
    assert state.best.loss < 0.8 * state.start.loss
    rest = Keeper()
    trainer = Trainer(QuadrantTask(), LoopSettings(**settings), CPU, [rest])
    trainer.resume(State(**whole.states[20]), whole.tensors[20])
    trainer.run()
    torch.testing.assert_close(rest.tensors[60], whole.tensors[60], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("settings", "progress", "step", "factor"),
    [
        ({}, 0.2, 0, 1),
        ({}, 0.65, 0, 0.5),
        ({"schedule": "constant"}, 0.99, 10**6, 1),
        ({"schedule": "exponential"}, 0.1, 29_999, 0.98**2),
        ({"schedule": "cyclic"}, 0, 0, 0.1),
        ({"schedule": "cyclic"}, 1, 0, 0.001),
        ({"schedule": "cyclic", "cycle_steps": 250_001}, 0, 112_500, 1),
        ({"schedule": "cyclic", "cycle_steps": 100}, 0, 190, 0.1),
    ],
)
def test_the_schedules(settings, progress, step, factor):
    assert rate_factor(LoopSettings(**settings), progress, step, Task.decay_from) == pytest.approx(factor, rel=1e-4)


@pytest.mark.parametrize(
    ("targets", "errors", "best_step"),
    [
        pytest.param(2000, [50, 6, 7, 9], 2, id="the fewest errors"),
        pytest.param(2000, [50, 6, 6, 9], 4, id="then the lower loss"),
        pytest.param(120, [50, 6, 7, 9], 6, id="the last, if a small set cannot tell"),
        pytest.param(400, [50, 6, 7, 15], 6, id="even with a lead of nearly two deviations"),
        pytest.param(400, [50, 6, 7, 16], 2, id="but not with a clearer one"),
        pytest.param(120, [8, 6, 7, 9], 2, id="nor if the start was better"),
    ],
)
def test_the_best_weights_are_chosen_by_error_and_then_loss(targets, errors, best_step):
    class Scripted(QuadrantTask):
        def validate(self, network, step):
            error = errors[step // 2] / targets
            return Validation(Result(step, 1 / (step + 1), error, 1 - error, {}), {}, [], targets)

    state, keeper = trained(Scripted(), steps=6, validations=3)
    assert state.best.step == best_step
    torch.testing.assert_close(keeper.tensors[6]["best"], keeper.tensors[best_step][""], rtol=0, atol=0)


@pytest.fixture
def timed_task(monkeypatch):
    """A step takes a second, a validation two, and nothing else any time."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now))

    class Timed(QuadrantTask):
        def batches(self, step):
            clock.now += 1
            return super().batches(step)

        def validate(self, network, step):
            clock.now += 2
            return super().validate(network, step)

    return Timed()


def test_a_time_limit_covers_training_and_validation(timed_task):
    state, keeper = trained(timed_task, time=60, steps=1000)
    assert state.seconds == 60
    assert keeper.validated_steps[-1] == state.step >= 50


def test_a_stop_leaves_the_schedule_as_it_is_and_a_later_start_joins_it(timed_task):
    trainer = Trainer(timed_task, LoopSettings(steps=100, validations=1), CPU)
    trainer.begin(step=60)
    trainer.run(stop_at_seconds=7)
    assert (trainer.state.step, trainer.state.progress, trainer.state.ended_by) == (65, 0.65, None)
    assert trainer.state.rate == pytest.approx(1e-3 * 0.36 / 0.7)


def test_a_run_of_hard_batches_is_no_collapse_but_a_rise_in_all_is():
    detector = CollapseDetector()
    assert not any(detector.check_step(loss) for loss in [0.1, 0.1, 1.8] * 10 + [1.8, 1.8, 0.1] * 10)
    assert any(detector.check_step(3.0) for _ in range(15))
