"""The labelling page for tests: a server on loopback that can be made to fail, and a person at the keys."""

import threading
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect
from starlette.testclient import TestClient

from glyphsmith.modelfile.opening import ModelFile
from glyphsmith.web.access import AccessMiddleware
from glyphsmith.web.label import labelling_app
from glyphsmith.web.labelling.models import FinalModel
from glyphsmith.web.labelling.session import Session, open_labels

# So that no test waits long for a glance to pass, or for a hung server to be noticed. The longest timeout
# stays: a box is read with it and never asked for again, so on a busy machine its text would not come.
FAST_CLOCK = """{
    const [now, later, timeout] = [performance.now.bind(performance), setTimeout, AbortSignal.timeout];
    performance.now = () => 20 * now();
    window.setTimeout = (act, pause, ...rest) => later(act, pause / 10, ...rest);
    AbortSignal.timeout = (pause) => timeout.call(AbortSignal, pause < 60_000 ? pause / 10 : pause);
}"""
# The second picture is the one that the page fetches ahead.
COUNT_PICTURES = """{
    const decode = HTMLImageElement.prototype.decode;
    HTMLImageElement.prototype.decode = async function () {
        await decode.call(this);
        window.decoded = (window.decoded ?? 0) + 1;
    };
}"""


@cache
def mini():
    return ModelFile("mini", threads=1)


class FailingServer(ThreadingHTTPServer):
    """It passes requests on to the product's app, until `fail` says otherwise."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.fault = self.planned = None
        self.mended, self.serving = threading.Event(), threading.Lock()

    def start(self, folder, whole=False, suspects=None):
        """Also a restart: nothing but the folder is left of the last one."""
        with self.serving:
            self.session = Session(folder, mini(), suspects, open_labels(folder, whole))
            settings = {"steps": 4, "batch_size": 4, "validations": 1}
            self.final = FinalModel(self.session, "mini", folder.parent / "run", settings)
            app = AccessMiddleware(labelling_app(self.session, self.final), None)
            self.client = TestClient(app, base_url=self.url)
            self.mend()
        return self

    def fail(self, fault, route=None, once_done=False):
        """`stopped`, `hung` or `cut off`: now, or from the next request for `route`, before or after its work."""
        self.mended = threading.Event()
        self.fault, self.planned = (None, (fault, route, once_done)) if route else (fault, None)

    def mend(self):
        self.fault = self.planned = None
        self.mended.set()

    def handle_error(self, *_):
        """A browser may hang up at any time."""


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        answer, fault = None, None
        # The page's own files always come, so that it can be reloaded at any time.
        if self.path.startswith("/api/") and not self.path.startswith("/api/folder"):
            if (planned := server.planned) and self.path.startswith(f"/api/{planned[1]}?"):
                answer = self.passed_on(body) if planned[2] else None
                server.fault, server.planned = planned[0], None
            fault = server.fault
        if fault == "stopped":
            return
        if fault == "hung":
            # It is answered late, when the page has long sent it again.
            server.mended.wait()
        if fault == "cut off":
            self.send(200, {"content-length": "100"}, b'{"cr')
        else:
            answer = answer or self.passed_on(body)
            self.send(answer.status_code, answer.headers, answer.content)

    do_GET = do_POST = answer  # noqa: N815

    def passed_on(self, body):
        with self.server.serving:
            return self.server.client.request(self.command, self.path, content=body, headers=dict(self.headers))

    def send(self, status, headers, content):
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def failing_server():
    with FailingServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.mend()
            server.shutdown()


class Person:
    def __init__(self, page, url):
        self.page = page
        page.add_init_script(FAST_CLOCK + COUNT_PICTURES)
        page.goto(url)

    def look(self):
        """The file that is shown, once it can be decided on."""
        shown = "() => window.label?.ariaDisabled === 'false' && file.textContent"
        return self.page.wait_for_function(shown).json_value()

    def type(self, text):
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(text)

    def press(self, key, typed=None):
        """The file that it was pressed on."""
        file = self.look()
        if typed:
            self.type(typed)
        self.page.keyboard.press(key)
        return file

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def has_typed(self, text):
        expect(self.page.locator("#text")).to_have_value(text)

    def has_texts(self, texts):
        """Those of a whole image."""
        shown = "[...rows.querySelectorAll('textarea')].map((field) => field.value)"
        self.page.wait_for_function(f"(texts) => JSON.stringify({shown}) === JSON.stringify(texts)", arg=texts)

    def declines(self, question):
        """With Enter, as whoever had not noticed the question would."""
        expect(self.page.locator("#question")).to_be_visible()
        self.sees("#question", question)
        self.page.keyboard.press("Enter")
        expect(self.page.locator("#question")).to_be_hidden()

    def on_screen(self, point):
        return self.page.evaluate(
            "([x, y]) => { const at = new DOMPoint(x, y).matrixTransform(stage.getScreenCTM()); return [at.x, at.y]; }",
            list(point),
        )

    def drags(self, start, end):
        """Between two points of a whole image."""
        self.page.mouse.move(*self.on_screen(start))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_screen(end), steps=3)
        self.page.mouse.up()

    def waits_until_saved(self):
        expect(self.page.locator("#saving")).to_be_empty()

    def opens(self, file):
        self.page.wait_for_function("() => window.label?.ariaDisabled")
        self.page.keyboard.press("Control+k")
        self.page.locator("#images button", has_text=file).click()
        expect(self.page.locator("#file")).to_have_text(file)
