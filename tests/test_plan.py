"""Derived settings, frames for every label, and batches."""

import math
from collections import Counter
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from crops import draw, random_labels, write_set
from hypothesis import given
from hypothesis import strategies as st

import glyphsmith
from glyphsmith.core.messages import RefusedError
from glyphsmith.core.settings.config import with_recipe
from glyphsmith.core.settings.schema import Settings
from glyphsmith.data.dataset import load_datasets
from glyphsmith.data.splitting import Split
from glyphsmith.training.engine.devices import Device, choose_device
from glyphsmith.training.engine.schedule import Budget
from glyphsmith.training.engine.team import ALONE
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.nets.network import Network
from glyphsmith.training.tasks import budget
from glyphsmith.training.tasks.plan import derive_plan
from glyphsmith.training.tasks.recognition.input_shape import fit_widths
from glyphsmith.training.tasks.recognition.part import Batches, Crops

CPU = Device("cpu", "float32")


def plan_for(folder, base=None, device=CPU, team=ALONE, steps_a_second=20, spec=None, **settings):
    samples = load_datasets([folder], Settings())[0].pages
    with patch.object(budget, "seconds_per_step", lambda _: 1 / steps_a_second):
        plan = derive_plan(with_recipe(Settings(**settings)), Split(samples, samples), base, device, team, spec)
    return plan, Crops(samples, plan.spec.preprocessing)


@pytest.mark.parametrize("pretrained", [False, True])
def test_every_label_gets_its_frames(tmp_path, ppocr_file, pretrained):
    labels = ["11111111", "", "7", *random_labels(20)]
    drawn = [draw("11111111", (16, 32)), draw(""), draw("7", (1, 1)), *labels[3:]]
    plan, crops = plan_for(
        write_set(tmp_path / "data", labels, drawn), load_base(str(ppocr_file)) if pretrained else None
    )
    network = Network(plan.spec).eval()
    with torch.no_grad():
        assert network(torch.from_numpy(crops[0][None])).shape[1] >= 15
        for index, label in enumerate(labels[:3]):
            with torch.autocast("cpu", torch.bfloat16):
                loss = network(torch.from_numpy(crops[index][None]), [label])
            assert loss.dtype == torch.float32
            assert 0 < loss < math.inf
        # A label that does not fit is not hidden behind a loss of 0.
        assert network(torch.from_numpy(crops[2][None]), ["1" * 100]) == math.inf


def test_such_crops_train_without_a_skipped_step(tmp_path):
    data = write_set(
        tmp_path / "data", ["11111111", "", "7"], [draw("11111111", (16, 32)), draw(""), draw("7", (1, 1))]
    )
    summary = glyphsmith.train(data, tmp_path / "run", steps=12)
    assert summary.rollbacks == []
    assert all(0 < point.train_loss < math.inf for point in summary.history[1:])


@given(st.lists(st.tuples(st.floats(8, 2000), st.floats(0.5, 1.4)), min_size=1, max_size=30), st.floats(0.1, 4))
def test_the_fitted_widths_hold_every_label(crops, density):
    natural = np.array([width for width, _ in crops])
    needed = np.ceil([width * share * density for width, share in crops])
    stretch, min_width = fit_widths(natural, needed, 1, None, None, 64)
    assert (np.maximum(natural * stretch, min_width).round() >= needed).all()


@pytest.mark.parametrize("width", [40, 150, 300])
def test_one_crowded_line_does_not_distort_the_short_crops_or_slow_the_others(tmp_path, width):
    labels, crowded = [*random_labels(100, length=40), "5"], "0123456789" * 9
    data = write_set(tmp_path / "data", [*labels, crowded], [*labels, draw(crowded).resize((width, 32))])
    with_it, without = (
        plan_for(folder)[0].spec.preprocessing for folder in (data, write_set(tmp_path / "clean", labels))
    )
    assert with_it.min_width == without.min_width == 16
    assert with_it.stretch <= 1.2 * without.stretch


def test_one_absurd_label_is_named_and_does_not_widen_every_crop(tmp_path):
    labels = random_labels(8)
    data = write_set(tmp_path / "data", [*labels, "12" * 200], [*labels, "12"])
    summary = glyphsmith.train(data, tmp_path / "run", steps=4)
    assert glyphsmith.info(tmp_path / "run")["preprocessing"]["min_width"] < 64
    assert any("too long" in warning and "008.png" in warning for warning in summary.warnings)
    assert summary.rollbacks == []


def test_a_pass_takes_every_sample_once_and_a_step_always_gives_the_same_batch(tmp_path):
    labels = [label for length in (1, 3, 9, 30) for label in random_labels(7, length=length)]
    plan, crops = plan_for(write_set(tmp_path / "data", labels), batch_size=4, blank_share=0)
    batches = Batches(crops, plan)
    passes = [part for step in range(2 * batches.steps_per_epoch) for part in batches.batch(step)]
    assert Counter(label for batch in passes for label in batch.labels) == Counter(labels * 2)
    assert all(max(map(len, batch.labels)) <= 3 * min(map(len, batch.labels)) for batch in passes)
    assert np.array_equal(Batches(crops, plan).batch(len(passes) - 1)[0].crops, passes[-1].crops)


def test_batch_and_rate_follow_the_data_the_budget_and_the_device(digits, tmp_path):
    short, _ = plan_for(digits)
    long, _ = plan_for(digits, time="30m")
    lines, _ = plan_for(write_set(tmp_path / "lines", random_labels(40, length=40)))
    on_gpu, _ = plan_for(digits, device=Device("cuda", "bfloat16"))
    assert (short.settings.time, short.settings.steps) == (120, None)
    assert (
        lines.settings.batch_size
        < short.settings.batch_size
        < min(long.settings.batch_size, on_gpu.settings.batch_size)
    )
    assert short.settings.learning_rate < long.settings.learning_rate


def test_the_first_limit_to_run_out_ends_a_run():
    assert Budget(100, 10).progress(5, 80) == 0.8
    assert Budget(100, 10).progress(10, 1) == 1
    assert Budget(None, 10).progress(5, 1e9) == 0.5


@pytest.mark.parametrize(
    ("capability", "has_mps", "expected"),
    [
        ((8, 0), False, Device("cuda", "bfloat16")),
        ((7, 5), False, Device("cuda", "float16")),
        (None, True, Device("mps", "float32")),
    ],
)
def test_a_gpu_is_taken_when_torch_reports_one(monkeypatch, capability, has_mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: capability is not None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: has_mps)
    assert choose_device(None, None) == expected
    with pytest.raises(RefusedError, match="not available"):
        choose_device("cuda:3", None)


def test_mini_is_more_careful_the_more_often_it_meets_its_labels(digits):
    short, usual, ample = (plan_for(digits, load_base("mini"), time=time)[0] for time in (1, 10, 120))
    assert short.settings.learning_rate > usual.settings.learning_rate > ample.settings.learning_rate
    assert [plan.settings.synth_share for plan in (short, usual, ample)] == [0, 0, 0.3]
    assert plan_for(digits, load_base("mini"), time=120, synth_share=0)[0].mix is None
    assert plan_for(digits, time=120)[0].mix is None


def test_a_run_does_not_inherit_the_dropout_of_its_base(digits, tmp_path):
    glyphsmith.train(digits, tmp_path / "run", base="tiny", steps=0, settings={"dropout": 0.3, "channel_dropout": 0.2})
    base = load_base(str(tmp_path / "run"))
    usual, chosen = plan_for(digits, base)[0].settings, plan_for(digits, base, dropout=0.2)[0].settings
    assert (usual.dropout, usual.channel_dropout, usual.augment, chosen.dropout) == (0.1, 0, 1, 0.2)
    assert base.fine_tuning == load_base("tiny").fine_tuning != load_base("mini").fine_tuning


def test_a_time_limit_counts_for_the_steps_that_this_machine_makes_in_it(digits):
    def derived(**budget):
        settings = plan_for(digits, load_base("mini"), **budget)[0].settings
        return settings.learning_rate, settings.batch_size

    assert derived(time=1, steps_a_second=80) == derived(time=8, steps_a_second=10) == derived(steps=80)
    assert derived(time=1, steps_a_second=10) != derived(steps=80) == derived(steps=80, time=3600)


def test_nothing_is_measured_for_a_budget_in_steps_or_a_resumed_run(digits):
    assert plan_for(digits, steps=50, steps_a_second=None)[0].settings.time is None
    first, _ = plan_for(digits, load_base("mini"), time=600)
    stored = first.settings.model_dump(exclude_unset=True, exclude={"device"})
    assert plan_for(digits, steps_a_second=None, spec=first.spec, **stored)[0].settings == first.settings


def test_a_team_goes_by_its_slowest_process_and_takes_larger_batches(digits):
    team = SimpleNamespace(size=2, gather=lambda own: [own, 0.1])
    with patch.object(budget, "seconds_per_step", lambda _: 0.01):
        assert budget.work_in(Budget(60, None), CPU, team).steps == 600
    alone, shared = (plan_for(digits, steps=10, team=one)[0].settings.batch_size for one in (ALONE, team))
    assert shared == pytest.approx(2 * alone, abs=1)


def test_the_pace_is_that_of_the_fastest_step_after_the_first(monkeypatch):
    clock, threads = iter([0, 0.001, 1, 1.05, 2, 2.02, 3, 3.5]), torch.get_num_threads()
    monkeypatch.setattr(budget, "time", SimpleNamespace(perf_counter=clock.__next__))
    assert budget.seconds_per_step(CPU) == pytest.approx(0.02)
    assert torch.get_num_threads() == threads


def test_tiny_learns_at_a_higher_rate(digits):
    short, ample = (plan_for(digits, load_base("tiny"), time=time)[0].settings for time in (1, 120))
    larger = plan_for(digits, load_base("mini"), time=120)[0].settings
    assert short.learning_rate == 0.004
    assert ample.learning_rate == pytest.approx(3 * larger.learning_rate, rel=0.05)


def test_only_a_short_run_from_ppocr_freezes_stages(digits, ppocr_file):
    bases = load_base(str(ppocr_file)), load_base("mini")
    plans = [plan_for(digits, base, time=time)[0] for base in bases for time in (20, 600)]
    assert [(plan.settings.frozen_stages, plan.settings.validations) for plan in plans] == [
        (4, 3),
        (0, 10),
        (0, 3),
        (0, 10),
    ]


@pytest.mark.usefixtures("no_fonts_installed")
def test_few_labels_that_no_font_can_draw_are_trained_on_alone(tmp_path):
    plan, _ = plan_for(write_set(tmp_path / "data", ["京沪", "沪皖"], ["12", "23"]), load_base("mini"), time=120)
    assert (plan.mix, plan.settings.synth_share) == (None, 0)


@pytest.mark.parametrize(
    ("size", "time", "height"),
    [((200, 100), 120, 64), ((80, 40), 120, 48), ((350, 100), 120, 48), ((64, 32), 120, 32), ((200, 100), 1, 32)],
)
def test_mini_gets_more_rows_for_small_text_that_has_the_detail_and_the_time(tmp_path, size, time, height):
    labels = random_labels(8, length=9)
    data = write_set(tmp_path / "data", labels, [draw(label, size) for label in labels])
    for pace in (2, 200):
        assert plan_for(data, load_base("mini"), time=time, steps_a_second=pace)[0].spec.preprocessing.height == height


@pytest.mark.parametrize(
    ("size", "time", "stretch"), [((200, 100), 120, 1.4), ((350, 100), 120, 1), ((200, 100), 1, 1)]
)
def test_whole_plates_get_more_columns_with_their_rows_and_lines_do_not(tmp_path, size, time, stretch):
    labels = random_labels(8, length=7)
    data = write_set(tmp_path / "data", labels, [draw(label, size) for label in labels])
    assert plan_for(data, load_base("mini"), time=time)[0].spec.preprocessing.stretch == stretch


def test_a_new_attention_network_is_augmented_only_if_it_will_meet_its_labels_often(digits):
    short, usual, ample = (plan_for(digits, recipe="satrn", time=time)[0].settings.augment for time in (1, 20, 600))
    assert 0 == short < usual < ample == 1


@pytest.mark.parametrize(
    ("settings", "is_clearest"), [({}, True), ({"colour": "rgb"}, False), ({"threshold": 99}, False)]
)
def test_a_recipes_clearest_grey_gives_way_to_colour_and_to_a_threshold(digits, settings, is_clearest):
    assert plan_for(digits, recipe="satrn", **settings)[0].spec.preprocessing.clearest_grey == is_clearest
