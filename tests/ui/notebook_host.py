"""A page that shows the widget, and carries its messages as a notebook does: one at a time."""

import base64
import json
import threading

import flask

_PAGE = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<link rel="stylesheet" href="widget.css"><div></div>
<script type="module">
  import widget from "./widget.js";
  let listener;
  const bytes = (text) => new DataView(Uint8Array.from(atob(text), (each) => each.charCodeAt()).buffer);
  const model = {
    get: () => sessionStorage.kernel ?? PERSON,
    set: (trait, value) => (sessionStorage.kernel = value),
    save_changes() {},
    on: (event, callback) => (listener = callback),
    // A kernel that has died never replies.
    send: (message) =>
      fetch("kernel", { method: "POST", body: JSON.stringify(message) })
        .then((response) => response.json())
        .then(([reply, buffers]) => listener(reply, buffers.map(bytes)), () => {}),
  };
  addEventListener("keydown", ({ key }) => {
    throw new Error(`The notebook heard the key ${key}.`);
  });
  widget.render({ model, el: document.querySelector("div") });
  document.querySelector(".hke").focus();
</script>"""


def notebook_app(widget):
    app, kernel, replies = flask.Flask(__name__), threading.Lock(), []
    widget.send = lambda reply, buffers: replies.append(
        [reply, [base64.b64encode(b).decode() for b in buffers]]
    )

    @app.get("/")
    def page():
        return _PAGE.replace("PERSON", json.dumps(widget.person))

    @app.get("/widget.<any(js, css):suffix>")
    def asset(suffix):
        text, mimetype = (widget._esm, "text/javascript") if suffix == "js" else (widget._css, "text/css")
        return flask.Response(text, mimetype=mimetype)

    @app.post("/kernel")
    def message():
        with kernel:
            widget._handle_custom_msg(flask.request.get_json(force=True), [])
            return flask.Response(json.dumps(replies.pop(), allow_nan=False), mimetype="application/json")

    return app
