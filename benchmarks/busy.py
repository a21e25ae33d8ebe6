"""How many steps a timed run makes on an idle machine, and beside busy processes.

    python -m benchmarks.busy DATA [--busy 0 2 6] [--time 12s]

Other options go to `glyphsmith train`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--busy", type=int, nargs="+", default=[0, 2], help="numbers of busy processes")
    options, rest = parser.parse_known_args()
    for busy in options.busy:
        with ExitStack() as stack:
            run = Path(stack.enter_context(tempfile.TemporaryDirectory()), "run")
            for _ in range(busy):
                stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
            command = [sys.executable, "-m", "glyphsmith", "train", options.data, "--out", str(run)]
            subprocess.run([*command, *(rest or ["--time", "12s"])], check=True, capture_output=True)
            summary = json.loads((run / "summary.json").read_text(encoding="utf-8"))
        print(f"{busy} busy: {summary['steps']} steps in {summary['seconds']:.1f} s on {summary['device']}", flush=True)


if __name__ == "__main__":
    main()
