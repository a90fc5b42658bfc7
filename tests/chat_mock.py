"""A chat endpoint on this machine, whose failures a test can script."""

import contextlib
import http.server
import json
import threading
import time

KEY = "test-key"


def completion(content, finish_reason="stop", **message):
    """A status, a body and headers."""
    text = json.dumps(content) if isinstance(content, dict) else content
    choice = {"message": {"content": text, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"total_tokens": 100}}, {}


def failure(status, message="No.", headers=(), **error):
    return status, {"error": {"message": message, **error}}, dict(headers)


def data_of(body):
    content = body["messages"][1]["content"]
    return json.loads(content if isinstance(content, str) else content[0]["text"])


def usual(body):
    """A text's label is its first word. A triplet's longest text is odd, and nothing in a check."""
    task, data = body["messages"][0]["content"], data_of(body)
    if "groups" in data:
        return {key: f"<b>{texts[0].split()[0]}" for key, texts in data["groups"].items()}
    if "known parents" in data:
        return dict.fromkeys(data["labels"], "<i>things")
    if "other labels" in data:
        return {key: text.split()[0] for key, text in data["items"].items()}
    items = data.get("items", data)
    longest = max(list(items)["less like the first" in task :], key=lambda each: len(items[each]))
    return {"odd": longest, "positions": [] if "example" in task else [int(longest)]}


class Endpoint(http.server.ThreadingHTTPServer):
    """`script(body)` gives a reply, or None for the usual one. `bodies` are those that had the right key."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies, self.headers, self.times, self.script = [], [], [], lambda body: None

    def begin_with(self, *replies):
        waiting = iter(replies)
        self.script = lambda body: next(waiting, None)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        server.headers.append(self.headers)
        if self.headers["Authorization"] == f"Bearer {KEY}":
            server.bodies.append(body), server.times.append(time.monotonic())
            status, reply, headers = server.script(body) or completion(usual(body))
        else:
            status, reply, headers = failure(401, f"Incorrect key: {self.headers['Authorization']}")
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            for part in [json.dumps(reply).encode()] if isinstance(reply, dict) else reply:
                self.wfile.write(part)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def chat_endpoint(monkeypatch):
    """The variables that begin with CHAT are those of the released manual's program."""
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        variables = {"CHAT_URL": f"{server.address}/chat/completions", "CHAT_MODEL": "mock", "CHAT_KEY": KEY}
        for name, value in (variables | {"HKE_API_KEY": KEY, "no_proxy": "*"}).items():
            monkeypatch.setenv(name, value)
        try:
            yield server
        finally:
            server.shutdown()
