"""The WSGI application: the page, and behind a token the service's calls and the study's items.

It uses Werkzeug alone. Flask needs a newer `blinker` than the one fixed in Colab's TPU runtime.
"""

import base64
import contextlib
import hashlib
import json
import logging
import secrets
import string
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug import Client, Request, Response
from werkzeug.exceptions import HTTPException, InternalServerError
from werkzeug.routing import Map, Rule
from werkzeug.wsgi import FileWrapper

from hke_jax.errors import InputError
from hke_jax.ui import assets
from hke_jax.ui.protocol import File, ForbiddenError, Json, refusal
from hke_jax.ui.server.access import Gate, Role
from hke_jax.ui.service import Service

# Enough to name every item of the largest study in one edit.
MAX_REQUEST_BYTES = 16 << 20
# Enough for a sort with the longest labels. Parsing holds up every other thread.
MAX_GUEST_BYTES = 2 << 20
TOKEN_HEADER, KEY_HEADER = "X-Hke-Token", "X-Hke-Item-Key"
_COOKIE = "hke-browser"
_PICTURE_SECONDS = 24 * 3600
_RANGE_BYTES = 2 << 20


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


class App:
    """A token travels in a header. Proxies log addresses, and a cookie goes to every port of the host."""

    def __init__(self, service: Service, gate: Gate) -> None:
        self._service, self._gate = service, gate
        # An endpoint is the name of a method, which gets the request, its role and the parts of its path.
        self.url_map = Map(
            [
                Rule("/", endpoint="index", methods=["GET"]),
                Rule("/api/<name>", endpoint="call", methods=["POST"]),
                Rule("/files/<name>", endpoint="fetch", methods=["POST"]),
                Rule("/items/<int:item>/<size>", endpoint="media", methods=["GET"]),
            ]
        )
        script, self._style = assets.script("page.js"), assets.style()
        self._page = string.Template(assets.static("page.html")).substitute(script=script, style=self._style)
        self._policy = (
            f"default-src 'none'; script-src {_hash_source(script)}; style-src {_hash_source(self._style)};"
            " img-src 'self' data:; media-src 'self'; connect-src 'self';"
            " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        try:
            response = self._respond(request)
        except HTTPException as error:
            response = Response.from_app(error, environ)
        except Exception:
            logging.getLogger("hke_jax").exception("%s %r failed.", request.method, request.path)
            response = Response.from_app(InternalServerError(), environ)
        response.headers["Content-Security-Policy"] = self._policy
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers.setdefault("Cache-Control", "no-store")
        return response(environ, start_response)

    def test_client(self) -> Client:
        """Makes requests without a server."""
        return Client(self)

    def index(self, request: Request) -> Response:
        """The same for everyone, and it holds nothing of the study."""
        response = Response(self._page, mimetype="text/html")
        if _COOKIE not in request.cookies:
            response.set_cookie(_COOKIE, secrets.token_urlsafe(18), httponly=True, samesite="Lax")
        return response

    def call(self, request: Request, role: Role, name: str) -> Response:
        response = _json_response(role.call(name, _arguments(request)))
        token, cookie = request.headers[TOKEN_HEADER], request.cookies.get(_COOKIE, "")
        response.headers[KEY_HEADER] = self._gate.item_key(token, cookie)
        return response

    def fetch(self, request: Request, role: Role, name: str) -> Response:
        return _file_response(self._service.fetch(name, _arguments(request)))

    def media(self, request: Request, role: Role, item: int, size: str) -> Response:
        catalogue = self._service.study.catalogue
        response = _file_response(file := role.media(item, size))
        # Only an address that names the content may be kept. A clip is whatever its file now holds.
        if catalogue.items.kind == "picture" and request.args.get("digest") == catalogue.digest(item):
            response.cache_control.private, response.cache_control.max_age = True, _PICTURE_SECONDS
        return response.make_conditional(
            _with_bounded_range(request), accept_ranges=True, complete_length=file.length
        )

    def _respond(self, request: Request) -> Response:
        routes, endpoint = self.url_map.bind_to_environ(request.environ), None
        with contextlib.suppress(HTTPException):  # Only the owner learns that there is no such route.
            endpoint, _ = routes.match()
        if endpoint == "index":
            return self.index(request)
        token = request.headers.get(TOKEN_HEADER, "")
        if endpoint == "media" and not token:
            token = self._gate.token_behind(request.args.get("key", ""), request.cookies.get(_COOKIE, ""))
        try:
            role = self._gate.role(token)
            if role.routes is not None and endpoint not in role.routes:
                raise ForbiddenError
            request.max_content_length = most = MAX_REQUEST_BYTES if role.routes is None else MAX_GUEST_BYTES
            if (request.content_length or 0) > most:
                words = f"That request is over the limit of {most >> 20} MB; do less at once."
                return _json_response(refusal(InputError(words)), 413)
            endpoint, parts = routes.match()
            return getattr(self, endpoint)(request, role, **parts)
        except InputError as error:
            status = 403 if isinstance(error, ForbiddenError) else 404 if endpoint == "media" else 400
            return _json_response(self._gate.refusal(token, error), status)


def create_app(service: Service, token: str, public: str = "") -> App:
    """`token` is the owner's, and `public` the address of any proxy in front."""
    return App(service, Gate(service, token, public))


def _arguments(request: Request) -> object:
    try:
        return request.get_json(silent=True)
    except RecursionError:
        return None


def _json_response(content: Json, status: int = 200) -> Response:
    return Response(json.dumps(content, separators=(",", ":")), status, mimetype="application/json")


def _file_response(file: File) -> Response:
    response = Response(FileWrapper(file.content), mimetype=file.mimetype)
    response.content_length = file.length
    return response


def _with_bounded_range(request: Request) -> dict[str, Any]:
    """A player asks for all the rest of a clip, and would hold its connection for as long as it is paused."""
    match request.range and request.range.ranges:
        case [(start, None)] if start >= 0:
            return {**request.environ, "HTTP_RANGE": f"bytes={start}-{start + _RANGE_BYTES - 1}"}
    return request.environ
