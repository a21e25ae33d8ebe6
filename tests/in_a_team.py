"""What each of torchrun's processes does for test_team.py."""

import json
import os
import signal
import sys
from pathlib import Path

import torch
from test_loop import CPU, Keeper, QuadrantTask, points_and_quadrants
from trained import TINY

import glyphsmith
from glyphsmith.core.settings.schema import LoopSettings
from glyphsmith.training.engine.loop import State, Trainer
from glyphsmith.training.engine.team import joined
from glyphsmith.training.tasks.recognition.part import Batches

# Stages that are frozen hold all of mini's batch norms, and so normalise with fixed statistics.
ONE_STEP = {"frozen_stages": 7, "optimiser": "sgd", "learning_rate": 1, "clip_norm": 0, "batch_size": 7}
ONE_STEP |= {"dropout": 0, "channel_dropout": 0}


def take_one_step(data, out):
    """Plain SGD at a rate of 1 moves each weight by its gradient."""
    return glyphsmith.train(data, out, base="mini", steps=1, settings=ONE_STEP, progress=False)


def sweep(words, digits, scenes, few):
    results = {"one step": take_one_step(digits, "one-step").after.samples}
    for recipe, settings in TINY.items():
        # Every fourth step has one sample, and so a process with none.
        chosen = settings | {"batch_size": 7, "valid_samples": 2, "validations": 1}
        summary = glyphsmith.train(words, recipe, recipe=recipe, steps=4, settings=chosen, progress=False)
        results[recipe] = [summary.steps, summary.processes, summary.after.samples, len(summary.rollbacks)]
    # At each step, one process has no patch.
    chosen = {"batch_size": 3, "locator_patches": 1, "valid_samples": 3, "validations": 1, "synth_share": 0}
    summary = glyphsmith.train(scenes, "whole", whole=True, steps=4, settings=chosen, progress=False)
    results["found"] = [summary.found_boxes.texts_found, summary.found_boxes.texts]
    results["whole"] = [summary.steps, summary.processes, summary.whole.images, len(summary.rollbacks)]
    chosen = {"batch_size": 4, "valid_samples": 2, "validations": 1, "synth_share": 0}
    summary = glyphsmith.train(few, "unlabelled", unlabelled=digits, steps=3, settings=chosen, progress=False)
    results["unlabelled"] = summary.unlabelled.taught
    results["resumes exactly"] = resumes_exactly_across_a_review()
    Path(f"results-{os.environ['RANK']}.json").write_text(json.dumps(results))


class Reviewing(QuadrantTask):
    """Each process has points of its own. At step 4, they all scale their loss by what their networks make of one."""

    def __init__(self, team):
        super().__init__()
        self.network.body.insert(3, torch.nn.BatchNorm2d(16))
        self.team, self.scale = team, 1

    def batches(self, step):
        return [points_and_quadrants(1 + 2 * step + self.team.rank, 16)]

    def loss(self, batch, guidance):
        return self.scale * super().loss(batch, guidance)

    def is_review_due(self, step, progress):
        return step == 4

    def review(self, network, step, progress):
        (self.scale,) = self.team.sum([network(torch.ones(1, 2)).detach().abs().sum().item()])


def resumes_exactly_across_a_review():
    """As from a checkpoint, every process goes on from the leader's tensors."""
    settings, whole, rest = LoopSettings(steps=6, validations=1, clip_norm=0), Keeper(), Keeper()
    with joined(int(os.environ["RANK"]), 2, int(os.environ["RANK"]), 2) as team:
        trainer = Trainer(Reviewing(team), settings, CPU, [whole], team)
        trainer.begin()
        trainer.run()
        team.copy_from(0, (tensor for group in whole.tensors[3].values() for tensor in group.values()))
        trainer = Trainer(Reviewing(team), settings, CPU, [rest], team)
        trainer.resume(State(**whole.states[3]), whole.tensors[3])
        trainer.run()
    return all(torch.equal(weight, rest.tensors[6][""][name]) for name, weight in whole.tensors[6][""].items())


def lose_a_worker(words):
    batch = Batches.batch

    def dying(self, step):
        if step == 10 and os.environ["RANK"] == "1" and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
            os.kill(os.getpid(), signal.SIGKILL)
        return batch(self, step)

    Batches.batch = dying
    glyphsmith.train(
        words, "run", steps=20, resume=True, settings={"batch_size": 4, "checkpoint_steps": 4, "validations": 1}
    )


if __name__ == "__main__":
    lose_a_worker(sys.argv[1])
    sweep(*sys.argv[1:])
