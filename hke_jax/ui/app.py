"""The WSGI application: the page, the service's calls and the study's items, all behind a token."""

import base64
import hashlib
import hmac
import string

import flask
from werkzeug.wsgi import FileWrapper

from hke_jax.errors import InputError
from hke_jax.ui import assets
from hke_jax.ui.media import open_media
from hke_jax.ui.service import Service

MAX_REQUEST_BYTES = 1 << 20
_MEDIA_SECONDS = 3600


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def create_app(service: Service, token: str) -> flask.Flask:
    """The token travels in each address. A cookie would go to every other port of the host too."""
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    script, style = assets.script("page.js"), assets.style()
    page = string.Template(assets.static("page.html")).substitute(script=script, style=style)
    policy = (
        f"default-src 'none'; script-src {_hash_source(script)}; style-src {_hash_source(style)};"
        " img-src 'self' data:; media-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    @app.before_request
    def check_token() -> None:
        if not hmac.compare_digest(flask.request.args.get("token", "").encode(), token.encode()):
            flask.abort(403, "Open the whole address that `hke ask` printed, with its token.")

    @app.after_request
    def add_headers(response: flask.Response) -> flask.Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(InputError)
    def explain(error: InputError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 404 if flask.request.endpoint == "media" else 400

    @app.get("/")
    def index() -> str:
        return page

    @app.post("/api/<name>")
    def call(name: str) -> flask.Response:
        return flask.jsonify(service.call(name, flask.request.get_json(silent=True)))

    @app.get("/items/<int:item>/<size>")
    def media(item: int, size: str) -> flask.Response:
        file, mimetype, length = open_media(service.study.catalogue, item, size)
        response = flask.Response(FileWrapper(file), mimetype=mimetype)
        response.content_length = length
        response.cache_control.private, response.cache_control.max_age = True, _MEDIA_SECONDS
        response.make_conditional(flask.request, accept_ranges=True, complete_length=length)
        return response

    return app
