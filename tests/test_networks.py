"""The recipes' networks and decoders, each option on its own."""

import itertools
import math
from collections import defaultdict

import numpy as np
import pytest
import safetensors.torch
import torch

from glyphsmith.document.reading import ReadOptions
from glyphsmith.media.preprocessing import Preprocessing
from glyphsmith.modelfile.spec import Architecture, ModelSpec
from glyphsmith.pipeline.decoding import decoder_for
from glyphsmith.training.export.parity import checked_model
from glyphsmith.training.nets.bases import load_base
from glyphsmith.training.nets.classifier import resnet18
from glyphsmith.training.nets.crnn import Sru
from glyphsmith.training.nets.network import ENCODERS, Network, TorchGraph, options_for

SMALL_SATRN = {"hidden_size": 32, "filter_size": 32, "encoder_layers": 1, "decoder_layers": 2, "attention_heads": 2}
STEPPERS = [
    ("attention-ocr", 48, 96, {"views": 2, "endpoint": "Mixed_5b", "channel_scale": 0.1, "coordinates": True}),
    ("attention-ocr", 32, 32, {"endpoint": "MaxPool_3a_3x3", "attention": False, "autoregression": False}),
    ("satrn", 16, 32, SMALL_SATRN),
    ("aon", 40, 40, {"channel_scale": 0.05, "hidden_size": 16}),
    ("aon", 40, 40, {"channel_scale": 0.05, "hidden_size": 17, "single_seq": True, "pool_columns": False}),
]


def network_of(name, height, width, options, symbols=2, colour="grey", **fields):
    torch.manual_seed(0)
    shape = Preprocessing(colour=colour, height=height, width=width, stretch=1, min_width=1, max_width=999)
    values = {"height": height, "width": width, "colours": shape.channels, **options}
    spec = ModelSpec(
        architecture=Architecture(name=name, options=options_for(name, values)),
        output=ENCODERS[name].traits.head.output,
        alphabet=tuple(chr(65 + index) for index in range(symbols)),
        direction="ltr",
        preprocessing=shape,
        **{"max_length": 3, **fields},
    )
    return Network(spec).eval()


def noise(count, height, width):
    return np.random.default_rng(width).integers(0, 256, (count, height, width, 1), dtype=np.uint8)


@pytest.mark.parametrize(
    ("name", "height", "width", "colour", "symbols", "options", "published"),
    [
        ("attention-ocr", 150, 600, "rgb", 133, {"views": 4, "coordinates": True}, 1_899_728),
        ("satrn", 32, 100, "grey", 94, {}, 55_527_936),
        ("satrn", 32, 100, "grey", 94, {"hidden_size": 256, "filter_size": 1024}, 14_001_408),
        ("aon", 100, 100, "rgb", 36, {"single_seq": True}, 14_945_062),
    ],
)
def test_the_variants_have_their_published_sizes(name, height, width, colour, symbols, options, published):
    network = network_of(name, height, width, options, symbols, colour)
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(published, rel=0.002)


@pytest.mark.parametrize(
    ("endpoint", "side", "shape"),
    [("Mixed_5d", 150, (256, 288)), ("Mixed_6e", 150, (49, 768)), ("Mixed_7c", 299, (64, 2048))],
)
def test_inception_has_its_published_shapes(endpoint, side, shape):
    with torch.no_grad():
        features = network_of("attention-ocr", side, side, {"endpoint": endpoint}).encoder(
            torch.tensor(noise(1, side, side))
        )
    assert features.shape[1:] == shape


@pytest.mark.parametrize(("name", "height", "width", "options"), STEPPERS)
def test_cached_steps_and_their_search_agree_with_the_training_loss(name, height, width, options, tmp_path):
    network, crops = network_of(name, height, width, options, beam_width=4), noise(2, height, width)
    checked_model(network, list(crops), tmp_path)
    texts = ["".join(chars) for length in range(4) for chars in itertools.product("AB", repeat=length)]
    for crop, reading in zip(
        crops, decoder_for(network.spec).read(TorchGraph(network), crops, ReadOptions(top=8)), strict=True
    ):
        with torch.no_grad():
            exact = (-network(torch.tensor(crop).expand(len(texts), -1, -1, -1), texts)).exp().tolist()
        expected = dict(sorted(zip(texts, exact, strict=True), key=lambda pair: -pair[1])[:8])
        found = {own.text: own.confidence for own in (reading, *reading.alternatives)}
        assert found == pytest.approx(expected, rel=1e-3)


def test_a_decoder_that_finds_no_end_stops_at_its_length_with_no_confidence():
    network = network_of(*STEPPERS[3])
    network.head.classifier.bias.data[1] = 20
    (reading,) = decoder_for(network.spec).read(TorchGraph(network), noise(1, 40, 40))
    assert (reading.text, reading.confidence) == ("AAA", pytest.approx(0, abs=1e-6))


def test_an_attention_map_lies_over_its_view():
    encoder = network_of(*STEPPERS[0]).encoder
    crops = noise(1, 48, 96).repeat(2, axis=0)
    crops[1, :, 48:] = 0
    first, second = encoder(torch.tensor(crops))
    changed = encoder.as_map((first != second).any(dim=1)[None])[0]
    half = changed.shape[1] // 2
    assert (bool(changed[:, :half].any()), bool(changed[:, half:].all())) == (False, True)


def test_without_attention_every_position_is_still_seen():
    network = network_of(*STEPPERS[1])
    graph, seen = TorchGraph(network), 0
    memory, state = graph.encode(noise(1, 32, 32))
    for _ in range(network.spec.max_length + 1):
        _, state, attention = graph.step(memory, state, np.ones(1, np.int64))
        seen += attention
    np.testing.assert_allclose(seen, 4 / seen.size, rtol=1e-5)


def test_label_smoothing_changes_the_gradient_and_not_the_loss():
    losses, gradients = [], []
    for smoothing in (0, 0.3):
        network = network_of("satrn", 16, 32, SMALL_SATRN | {"label_smoothing": smoothing})
        losses.append(network(torch.tensor(noise(1, 16, 32)), ["AB"]))
        gradients.append(torch.autograd.grad(losses[-1], network.head.classifier.weight)[0])
    assert torch.equal(*losses)
    assert not torch.allclose(*gradients, atol=1e-3)


@pytest.mark.parametrize(("name", "height", "width", "options"), STEPPERS)
def test_spotting_changes_the_encoders_gradient_and_not_the_loss_or_the_weights(name, height, width, options):
    losses, gradients, shapes = [], [], []
    for spotting in (False, True):
        network = network_of(name, height, width, options | {"spotting": spotting}).train()
        losses.append(network(torch.tensor(noise(2, height, width)), ["AB", "B"]).sum())
        gradients.append(torch.autograd.grad(losses[-1], next(network.encoder.parameters()))[0])
        shapes.append({key: weight.shape for key, weight in network.weights().items()})
    assert torch.equal(*losses)
    assert shapes[0] == shapes[1]
    assert not torch.allclose(*gradients, rtol=0.01)


@pytest.mark.parametrize(
    ("cnn", "height", "rnn"),
    [("cnn5", 50, "lstm"), ("cnn5", 32, "bsru"), ("resnet", 50, "gru"), ("resnet", 32, "sru"), ("vgg", 32, "blstm")],
)
def test_each_crnn_gives_its_frames_and_exports_for_any_width(cnn, height, rnn, tmp_path):
    network = network_of("crnn", height, None, {"cnn": cnn, "rnn": rnn, "channel_scale": 0.06, "hidden_size": 8})
    for frames in (5, 24):
        width = network.encoder.columns_for(frames, network.spec.architecture.options)
        enough, too_few = (network(torch.tensor(noise(1, height, own))).shape[1] for own in (width, width - 1))
        assert too_few < frames <= enough
    checked_model(network, [*noise(3, height, 41), *noise(1, height, 2048)], tmp_path)


def test_the_sru_follows_its_recurrence():
    layer, frames = Sru(3, 4, has_highway=True), torch.randn(2, 37, 3)
    cell, expected = 0, []
    for frame in frames.unbind(1):
        new, keep, reset, highway = layer.projection(frame).chunk(4, dim=1)
        cell = keep.sigmoid() * cell + (1 - keep.sigmoid()) * new
        expected.append(reset.sigmoid() * cell.tanh() + (1 - reset.sigmoid()) * highway)
    torch.testing.assert_close(layer(frames), torch.stack(expected, dim=1))


@pytest.mark.parametrize("seed", range(5))
def test_the_ctc_beam_finds_the_likeliest_texts(seed):
    probabilities = np.random.default_rng(seed).dirichlet(np.ones(3), 6)
    exact = defaultdict(float)
    for path in itertools.product(range(3), repeat=6):
        text = "".join(" AB"[symbol] for symbol, _ in itertools.groupby(path) if symbol)
        exact[text] += math.prod(probabilities[range(6), path])
    spec = network_of("crnn", 32, None, {"channel_scale": 0.06}, beam_width=20).spec
    log_probs = np.log(probabilities, dtype=np.float32)[None]
    expected = dict(sorted(exact.items(), key=lambda pair: -pair[1])[:3])
    (best,), (several,) = (decoder_for(spec).decode(log_probs, ReadOptions(top)) for top in (1, 3))
    assert best.text == next(iter(expected))
    assert {own.text: own.confidence for own in (several, *several.alternatives)} == pytest.approx(expected, rel=1e-4)


def test_a_resnet18_under_timms_names_is_a_base(tmp_path):
    published = resnet18().state_dict() | {"fc.weight": torch.randn(10, 512), "fc.bias": torch.zeros(10)}
    assert {"conv1.weight", "layer2.0.downsample.1.running_var", "layer4.1.bn2.bias"} <= published.keys()
    safetensors.torch.save_file(published, tmp_path / "model.safetensors")
    base = load_base(str(tmp_path))
    assert base.is_general
    torch.testing.assert_close(
        base.network.encoder.backbone.layer4.state_dict()["1.conv2.weight"], published["layer4.1.conv2.weight"]
    )


def test_the_ctc_loss_and_its_gradient_are_those_over_the_whole_alphabet():
    head, labels = load_base("tiny").network.head, ["aaba", "7", "", "xyx"]
    features = torch.randn(4, 12, head.classifier.in_features, generator=torch.Generator().manual_seed(0))
    features.requires_grad_()
    targets = torch.tensor([head.symbols.index(char) for char in "".join(labels)])
    expected = torch.nn.functional.ctc_loss(
        head(features).transpose(0, 1), targets, [12] * 4, list(map(len, labels)), reduction="none"
    )
    loss, weights = head.loss(features, labels), torch.arange(1.0, 5)
    torch.testing.assert_close(loss, expected)
    gradients = (torch.autograd.grad(own @ weights, features) for own in (loss, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
