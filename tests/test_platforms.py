"""GPUs and Windows, as far as stand-ins can show them. None of this has met the real thing."""

import mimetypes
import os
import shutil
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnxruntime
import pytest
import torch
from crops import draw
from starlette.testclient import TestClient
from trained import same_weights

import glyphsmith
from glyphsmith import GlyphsmithError
from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.training.engine import devices
from glyphsmith.training.engine.team import Team
from glyphsmith.web.service import reading_app

SHORT = {"steps": 6, "progress": False}
SETTINGS = {"validations": 3, "batch_size": 2, "checkpoint_steps": 1}


@pytest.mark.parametrize(("asked", "expected"), [({}, "float32"), ({"precision": "bfloat16"}, "bfloat16")])
def test_a_resumed_run_derives_its_precision_again_unless_it_was_asked_for(
    words, tmp_path, monkeypatch, crash_at, asked, expected
):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    crash_at(1, words, tmp_path / "run", steps=2, settings=SETTINGS | asked)
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    assert f" {expected}" in glyphsmith.train(out=tmp_path / "run", resume=True, progress=False).device


@pytest.fixture
def gpu(monkeypatch):
    def install(capability, built):
        stand_ins = {"is_available": True, "device_count": 1, "get_device_capability": capability}
        for name, value in (stand_ins | {"get_arch_list": built, "get_device_name": "A GPU"}).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)

    return install


@pytest.mark.parametrize(
    ("capability", "built", "device"),
    [
        ((6, 1), ["sm_75", "sm_80", "compute_120"], "cpu"),
        ((7, 0), ["sm_75"], "cpu"),
        ((12, 0), ["sm_80", "sm_90"], "cpu"),
        ((10, 3), ["sm_100a"], "cpu"),
        ((8, 9), ["sm_80", "sm_86"], "cuda"),
        ((12, 0), ["sm_80", "compute_90"], "cuda"),
        ((9, 0), ["gfx90a"], "cuda"),
    ],
)
def test_a_gpu_is_chosen_only_if_torch_has_kernels_for_it(gpu, caplog, capability, built, device):
    gpu(capability, built)
    assert devices.choose_device(None, None).name == device
    assert ("no kernels" in caplog.text) == (device == "cpu")


def test_a_gpu_without_kernels_that_was_asked_for_is_refused(gpu, words, tmp_path):
    gpu((6, 1), ["sm_75"])
    with pytest.raises(GlyphsmithError, match=r"no kernels for A GPU, whose compute capability is 6\.1"):
        glyphsmith.train(words, tmp_path / "run", settings={"device": "cuda"})


def test_the_averaged_lstm_is_flattened_and_still_follows_the_training(words, tmp_path, monkeypatch):
    flattened = set()

    def flatten(lstm):
        """As cuDNN does it, the weights get new memory."""
        flattened.add(id(lstm))
        for weight in lstm.parameters():
            weight.data = weight.data.clone()

    def forward(lstm, *inputs):
        assert id(lstm) in flattened
        return plain(lstm, *inputs)

    plain = torch.nn.LSTM.forward
    glyphsmith.train(words, tmp_path / "plain", steps=2, progress=False)
    monkeypatch.setattr(torch.nn.LSTM, "flatten_parameters", flatten)
    monkeypatch.setattr(torch.nn.LSTM, "forward", forward)
    glyphsmith.train(words, tmp_path / "flat", steps=2, progress=False)
    assert same_weights(*(tmp_path / name / "checkpoints/step-00000002.safetensors" for name in ("plain", "flat")))


@pytest.mark.parametrize(("has_nccl", "group"), [(True, "nccl"), (False, "gloo")])
def test_gpus_use_nccl_only_where_there_is_one(monkeypatch, has_nccl, group):
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(torch.distributed, "new_group", lambda backend: backend)
    assert Team(size=2, group="gloo").gradient_group("cuda") == group


def test_started_processes_keep_to_loopback_and_have_no_standard_input(words, tmp_path, monkeypatch):
    def refuse(command, **options):
        raise SystemExit((options["stdin"], os.environ["GLOO_SOCKET_IFNAME"], os.environ["NCCL_SOCKET_IFNAME"]))

    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(
        "glyphsmith.training.runs.launching.subprocess", types.SimpleNamespace(Popen=refuse, DEVNULL="none")
    )
    with pytest.raises(SystemExit) as raised:
        glyphsmith.train(words, tmp_path / "run", devices=2)
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    assert raised.value.code == ("none", loopback, loopback)


@pytest.fixture
def provider(monkeypatch):
    """Offers a provider that runs on the CPU, and gives the list of what happened."""
    happened, real = [], onnxruntime.InferenceSession

    def install(name, fails=False):
        class Session(real):
            running = threading.Lock()

            def _create_inference_session(self, providers, *others):
                if fails and name in providers:
                    raise RuntimeError("its library is missing")
                happened.append("session")
                super()._create_inference_session(["CPUExecutionProvider"], *others)

            def get_providers(self):
                return [name, "CPUExecutionProvider"]

            def run(self, *arguments):
                if not self.running.acquire(blocking=False):
                    raise RuntimeError("two threads at once")
                time.sleep(0.01)
                self.running.release()
                return super().run(*arguments)

        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [name, "CPUExecutionProvider"])
        monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Preloading") or happened.append("libraries"))
        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
        return happened

    return install


def test_cudas_libraries_are_loaded_first_and_quietly(provider, capsys):
    happened = provider("CUDAExecutionProvider")
    glyphsmith.Reader("mini", provider="cuda")
    assert (happened, capsys.readouterr().out) == (["libraries", "session"], "")


def test_a_provider_that_fails_is_the_named_cause_and_prints_nothing(provider, capsys):
    provider("CUDAExecutionProvider", fails=True)
    with pytest.raises(GlyphsmithError, match=r"cuda did not start.*library is missing"):
        glyphsmith.Reader("mini", provider="cuda")
    assert capsys.readouterr().out == ""


def test_threads_take_turns_in_a_directml_session(provider):
    provider("DmlExecutionProvider")
    reader = glyphsmith.Reader("mini", provider="dml")
    with ThreadPoolExecutor(4) as pool:
        assert [own.text for own in pool.map(reader.read, [draw("17") for _ in range(8)])] == ["17"] * 8


def test_scripts_are_served_as_scripts_whatever_the_registry_says():
    mimetypes.add_type("text/plain", ".js")
    with TestClient(reading_app(ModelFile("mini"))) as client:
        assert client.get("/static/read.js").headers["content-type"].startswith("text/javascript")


@pytest.mark.parametrize("refusals", [2, 10**6], ids=["for a moment", "throughout"])
def test_an_open_checkpoint_does_not_end_the_run(words, tmp_path, monkeypatch, refusals):
    left = iter(range(refusals))

    def held(change):
        def refuse(*paths, **options):
            target = Path(paths[-1])
            if (
                target.name in ("best.safetensors", "step-00000001.safetensors")
                and target.exists()
                and next(left, None) is not None
            ):
                raise PermissionError(13, "Access is denied")
            return change(*paths, **options)

        return refuse

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", held(Path.replace))
        patch.setattr(Path, "unlink", held(Path.unlink))
        patch.setattr(time, "sleep", lambda _: None)
        summary = glyphsmith.train(words, tmp_path / "run", base="none", settings=SETTINGS, **SHORT)
    trained = shutil.copy(summary.model, tmp_path)
    assert summary.best_step > 0
    assert same_weights(glyphsmith.export(tmp_path / "run", tmp_path / "again.onnx"), trained)
