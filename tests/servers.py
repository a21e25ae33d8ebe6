"""The product's own servers, and a plain one for files, started on a free loopback port."""

import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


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


@contextmanager
def served(folder, handler=SimpleHTTPRequestHandler):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
