"""A chat endpoint on this machine, for the manual's program."""

import contextlib
import http.server
import json
import threading

KEY = "test-key"


@contextlib.contextmanager
def chat_endpoint(monkeypatch):
    """It marks a triplet's longest text, and nothing in a check. Yields the bodies that it was sent."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.headers["Authorization"] != f"Bearer {KEY}":
                return self.send_error(401)
            bodies.append(body)
            task, items = body["messages"][0]["content"], json.loads(body["messages"][1]["content"])
            positions = [] if "example" in task else [int(max(items, key=lambda each: len(items[each])))]
            reply = {"choices": [{"message": {"content": json.dumps({"positions": positions})}}]}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1/chat/completions"
        for name, value in {"CHAT_URL": url, "CHAT_MODEL": "mock", "CHAT_KEY": KEY, "no_proxy": "*"}.items():
            monkeypatch.setenv(name, value)
        try:
            yield bodies
        finally:
            server.shutdown()
