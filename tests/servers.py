"""The product's own servers, started on a free loopback port."""

import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def started(*arguments, python=sys.executable, cwd=None, prelude=None):
    """The process, and the address that it printed. The `prelude` is code that it runs first."""
    program = ["-c", f"{prelude}; import glyphsmith.cli.main as cli; cli.main()"] if prelude else ["-m", "glyphsmith"]
    command = [python, *program, *map(str, arguments)]
    with subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8"
    ) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:"), process.stderr.read()
            yield process, url
        finally:
            process.kill()
