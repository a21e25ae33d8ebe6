"""Installs the package with its `lowest` or `newest` versions, and tries it. `make test-versions` runs both.

Python comes from conda-forge. The lowest versions are exactly the bounds in pyproject.toml, torch's among them.
"""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import rattler
from programs import PREFIX

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
OLDEST_PYTHON = PROJECT["requires-python"].removeprefix(">=")
TOOLS = ["httpx", "hypothesis", "playwright", "pytest", "pytest-timeout", "pytest-xdist"]
# Beside each command's trial, the tests that need no torch and lean most on libraries.
TESTS = ["trials", "test_watch_sources", "test_pdf_viewing", "test_serve_documents", "test_images"]
# The tests must import the installed package.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
ENVIRONMENT["PATH"] += os.pathsep + os.pathsep.join(str(PREFIX / folder) for folder in ("bin", "sbin"))


def python_of(versions, folder):
    """The newest of these `versions`, installed in the folder, and its number."""

    async def install():
        found = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [f"python {versions}", "pip"], virtual_packages=found)
        version = next(record.version for record in records if record.name.normalized == "python")
        await rattler.install(records, folder / str(version), show_progress=False)
        return folder / str(version) / "bin" / "python", ".".join(str(version).split(".")[:2])

    return asyncio.run(install())


def install(python, *requirements):
    """Gives pip's complaint, if it has one."""
    command = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:", *requirements, *TOOLS]
    result = subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, capture_output=True, text=True)
    return result.stderr if result.returncode else ""


def lowest(folder):
    python, _ = python_of(f"{OLDEST_PYTHON}.*", folder)
    declared = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["train"]
    if complaint := install(python, ".[train]", *(name.replace(">=", "==") for name in declared)):
        sys.exit(complaint)
    return python, []


def newest(folder):
    """On the newest Python for which every dependency has a wheel."""
    python, version = python_of(f">{OLDEST_PYTHON}", folder)
    while complaint := install(python, ".[video,pdf,heic,parquet]"):
        missing = re.search(r"No matching distribution found for (\S+)", complaint)
        if not missing or version == OLDEST_PYTHON:
            sys.exit(complaint)
        print(f"Python {version} has no wheel of {missing[1]} yet.", flush=True)
        python, version = python_of(f"<{version}.0a0", folder)
    return python, ["-k", "not with_torch"]


def main(which):
    with tempfile.TemporaryDirectory() as scratch:
        python, selection = {"lowest": lowest, "newest": newest}[which](Path(scratch))
        tests = [f"tests/{name}.py" for name in TESTS]
        pytest = "-m", "pytest", "--numprocesses=2", "-m", "not full_size", *selection, *tests
        for arguments in (["--version"], ["-m", "pip", "list"], pytest):
            if status := subprocess.run([python, *arguments], cwd=ROOT, env=ENVIRONMENT).returncode:
                sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1])
