"""What each of torchrun's processes does for test_team.py."""

import json
import os
import signal
import sys
from pathlib import Path

from trained import TINY

import glyphsmith
from glyphsmith.training.tasks.recognition.batches import Batches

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
    Path(f"results-{os.environ['RANK']}.json").write_text(json.dumps(results))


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
