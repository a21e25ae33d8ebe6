"""Looking into finished runs, and settings that make each recipe quick."""

import json

# For runs on whole images.
QUICK = {"batch_size": 4, "locator_patches": 2, "validations": 1, "synth_share": 0}
TINY = {
    "attention-ocr": {"views": 2, "height": 32, "width": 64, "channel_scale": 0.125, "hidden_size": 32},
    "satrn": {"height": 16, "hidden_size": 32, "filter_size": 32, "encoder_layers": 1, "dropout": 0.05},
    "aon": {"height": 32, "width": 32, "channel_scale": 0.06, "hidden_size": 32, "quarter_turns": False},
    "crnn": {"cnn": "cnn5", "height": 16, "channel_scale": 0.25, "hidden_size": 16},
    "classifier": {"height": 24, "channel_scale": 0.2, "hidden_size": 32},
}


def weights_of(run):
    # Late, since some tests that use this file also run where there is no torch.
    from glyphsmith.training.nets.bases import load_base

    return load_base(str(run)).network.weights()


def same_weights(first, second):
    first, second = weights_of(first), weights_of(second)
    return first.keys() == second.keys() and all(first[name].equal(second[name]) for name in first)


def checkpoints_of(run):
    return sorted((run / "checkpoints").glob("step-*.safetensors"))


def steps_kept(run):
    return [int(file.stem.removeprefix("step-")) for file in checkpoints_of(run)]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
