"""The package as users get it: installed outside the checkout. These tests download dependencies with pip."""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import httpx
import pytest
from servers import started

ROOT = Path(__file__).parents[1]


def run(*command, cwd, status=0):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, encoding="utf-8")
    assert result.returncode == status, result.stderr
    return result


def install(folder, *arguments):
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    run(sys.executable, "-m", "pip", "--python", "venv", "install", "--no-compile", *arguments, cwd=folder)
    return folder / "venv" / "bin"


@pytest.fixture
def wheel(made_once):
    folder = made_once("dist", lambda out: run(sys.executable, "-m", "build", "--outdir", out, ROOT, cwd=out.parent))
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url(tmp_path):
    clone = tmp_path / "repository"
    shutil.copytree(ROOT / "src", clone / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    run("git", "init", cwd=clone)
    run("git", "add", ".", cwd=clone)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "Copy", cwd=clone)
    return f"git+{clone.as_uri()}"


def test_the_wheel_holds_every_file_of_the_package(wheel):
    files = (file for file in (ROOT / "src").rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    with zipfile.ZipFile(wheel) as archive:
        assert {file.relative_to(ROOT / "src").as_posix() for file in files} <= set(archive.namelist())


@pytest.mark.full_size
@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_the_main_job_runs_from_an_installed_copy(source, request, digits, tmp_path):
    programs = install(tmp_path, "--no-deps", request.getfixturevalue(source))
    # Borrow this environment's torch and the rest, rather than install them again.
    next(tmp_path.glob("venv/lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    home = run(programs / "python", "-c", "import glyphsmith; print(glyphsmith.__file__)", cwd=tmp_path).stdout
    assert home.startswith(str(tmp_path / "venv"))
    run(programs / "glyphsmith", "train", digits, "--out", "run", "--steps", 2, "--set", "batch_size=4", cwd=tmp_path)
    assert "CER" in run(programs / "glyphsmith", "eval", "run", digits, cwd=tmp_path).stdout
    assert len(run(programs / "glyphsmith", "read", "run/model.onnx", digits, cwd=tmp_path).stdout.splitlines()) == 200


def test_the_model_alone_gives_the_runs_figure_where_there_is_no_torch(wheel, digit_run, ppocr_run, digits, tmp_path):
    programs = install(tmp_path, "--constraint", ROOT / "constraints.txt", wheel)
    assert "No module named 'torch'" in run(programs / "python", "-c", "import torch", cwd=tmp_path, status=1).stderr
    labels = dict(line.split("\t") for line in (digits / "labels.tsv").read_text().splitlines())
    for trained in (digit_run, ppocr_run):
        summary = json.loads((trained / "summary.json").read_text(encoding="utf-8"))
        rows = "".join(f"{file}\t{labels[Path(file).name]}\n" for file in summary["validation_files"])
        (tmp_path / "labels.tsv").write_text(rows, encoding="utf-8")
        shutil.copy(trained / "model.onnx", tmp_path)
        pooled = json.loads(
            run(programs / "glyphsmith", "eval", "model.onnx", ".", "--json", "--report", "r.html", cwd=tmp_path).stdout
        )["pooled"]
        assert {key: pooled[key] for key in summary["after"]} == summary["after"]
    assert run(programs / "glyphsmith", "read", "model.onnx", digits / "000.png", cwd=tmp_path).stdout
    assert run(programs / "glyphsmith", "read", "mini", digits / "000.png", cwd=tmp_path).stdout
    run(programs / "glyphsmith", "synth", "drawn", "--pattern", "[A-Z]{3}", "--count", 5, cwd=tmp_path)
    run(programs / "glyphsmith", "convert", "drawn", "drawn.lmdb", cwd=tmp_path)
    assert (
        json.loads(run(programs / "glyphsmith", "check", "drawn.lmdb", "--json", cwd=tmp_path).stdout)["samples"] == 5
    )
    assert "[parquet]" in run(programs / "glyphsmith", "convert", "drawn", "a.parquet", cwd=tmp_path, status=2).stderr
    with started("serve", "model.onnx", "--port", 0, python=programs / "python", cwd=tmp_path) as (_, url):
        assert (
            "text"
            in httpx.post(f"{url}read", content=(digits / "000.png").read_bytes(), trust_env=False, timeout=60).json()
        )
        assert httpx.get(f"{url}static/read.js", trust_env=False).is_success
    assert "[video]" in run(programs / "glyphsmith", "watch", "mini", "a.mp4", cwd=tmp_path, status=2).stderr
    assert "[train]" in run(programs / "glyphsmith", "train", digits, "--out", "run", cwd=tmp_path, status=2).stderr
