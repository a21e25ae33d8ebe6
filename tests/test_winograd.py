"""The quicker convolution gives torch's own results and gradients."""

import pytest
import torch
from torch.nn import functional

from glyphsmith.training.nets import winograd


@pytest.mark.parametrize(("inputs", "outputs", "height", "width"), [(64, 64, 4, 32), (80, 64, 6, 26), (64, 96, 9, 13)])
def test_results_and_gradients_are_those_of_a_plain_convolution(inputs, outputs, height, width, monkeypatch):
    torch.manual_seed(0)
    layer, maps = winograd.QuickConvolution(inputs, outputs), torch.randn(8, inputs, height, width, requires_grad=True)
    plain, towards = functional.conv2d(maps, layer.weight, padding=1), torch.randn(8, outputs, height, width)
    with monkeypatch.context() as patched:
        patched.delattr(functional, "conv2d")
        quick = layer(maps)
    gradients = (torch.autograd.grad(result, (maps, layer.weight), towards) for result in (quick, plain))
    for ours, theirs in [(quick, plain), *zip(*gradients, strict=True)]:
        assert (ours - theirs).abs().max() < 1e-4 * theirs.abs().max()
    assert torch.equal(layer.eval()(maps), plain)
