"""Other people's programs that the tests use. `make test` runs this, to install them from conda-forge and npm."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

PREFIX = Path(sys.prefix) / "programs"
PACKAGES = ["mediamtx", "mosquitto", "libjpeg-turbo >=3", "onnxruntime-cpp * *cpu*"]
# These only where the system lacks the program.
FALLBACKS = {"npm": "nodejs", "c++": "cxx-compiler"}
EXAMPLES = Path(__file__).parents[1] / "examples"


def program(name):
    folders = [PREFIX / "bin", PREFIX / "sbin", os.environ["PATH"], "/usr/sbin"]
    path = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert path, f"{name} is not installed. Run `python tests/programs.py`."
    return path


async def install():
    import rattler

    packages = PACKAGES + [package for name, package in FALLBACKS.items() if not shutil.which(name)]
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, PREFIX, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install())
    path = os.pathsep.join([os.environ["PATH"], str(PREFIX / "bin")])
    command = [program("npm"), "install", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(command, cwd=EXAMPLES, env=os.environ | {"PATH": path}, check=True)
