"""The WSGI application: the page, the service's calls and the study's items, each behind a token."""

import base64
import hashlib
import html
import string
from typing import Any

import flask
from werkzeug.wsgi import FileWrapper

from hke_jax.errors import InputError
from hke_jax.ui import assets
from hke_jax.ui.access import Gate
from hke_jax.ui.media import open_media
from hke_jax.ui.protocol import File, ForbiddenError, WithdrawnError
from hke_jax.ui.service import Service

# Enough to name every item of the largest study in one edit.
MAX_REQUEST_BYTES = 16 << 20
_PICTURE_SECONDS = 24 * 3600
_RANGE_BYTES = 2 << 20


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def create_app(service: Service, token: str, public: str = "") -> flask.Flask:
    """A token travels in each address. A cookie would go to every other port of the host too.

    `token` is the owner's, and `public` the address of any proxy in front.
    """
    app, gate = flask.Flask(__name__, static_folder=None), Gate(service, token, public)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    script, style = assets.script("page.js"), assets.style()
    page = string.Template(assets.static("page.html")).substitute(script=script, style=style)
    notice = string.Template(assets.static("notice.html"))
    policy = (
        f"default-src 'none'; script-src {_hash_source(script)}; style-src {_hash_source(style)};"
        " img-src 'self' data:; media-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    @app.before_request
    def check_token() -> None:
        flask.g.role = role = gate.role(_token())
        if role.routes is not None and flask.request.endpoint not in role.routes:
            raise ForbiddenError

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(InputError)
    def explain(error: InputError) -> tuple[flask.Response | str, int]:
        endpoint, told = flask.request.endpoint, gate.refusal(_token(), error)
        status = 403 if isinstance(error, ForbiddenError) else 404 if endpoint == "media" else 400
        if endpoint == "index":
            return notice.substitute(style=style, words=html.escape(told["error"])), status
        return flask.jsonify(
            told | ({"withdrawn": True} if isinstance(error, WithdrawnError) else {})
        ), status

    @app.get("/")
    def index() -> str:
        return page

    @app.post("/api/<name>")
    def call(name: str) -> flask.Response:
        return flask.jsonify(flask.g.role.call(name, _arguments()))

    @app.post("/files/<name>")
    def fetch(name: str) -> flask.Response:
        return _response(service.fetch(name, _arguments()))

    @app.get("/items/<int:item>/<size>")
    def media(item: int, size: str) -> flask.Response:
        if not flask.g.role.may_see(item):
            raise ForbiddenError
        catalogue = service.study.catalogue
        response = _response(file := open_media(catalogue, item, size))
        # Only an address that names the content may be kept. A clip is whatever its file now holds.
        if catalogue.items.kind == "picture" and flask.request.args.get("digest") == catalogue.digest(item):
            response.cache_control.private, response.cache_control.max_age = True, _PICTURE_SECONDS
        response.make_conditional(
            _with_bounded_range(flask.request), accept_ranges=True, complete_length=file.length
        )
        return response

    return app


def _token() -> str:
    return flask.request.args.get("token", "")


def _arguments() -> object:
    try:
        return flask.request.get_json(silent=True)
    except RecursionError:
        return None


def _response(file: File) -> flask.Response:
    response = flask.Response(FileWrapper(file.content), mimetype=file.mimetype)
    response.content_length = file.length
    return response


def _with_bounded_range(request: flask.Request) -> dict[str, Any]:
    """A player asks for all the rest of a clip, and would hold its connection for as long as it is paused."""
    match request.range and request.range.ranges:
        case [(start, None)] if start >= 0:
            return {**request.environ, "HTTP_RANGE": f"bytes={start}-{start + _RANGE_BYTES - 1}"}
    return request.environ
