"""Serving the page at an address that outlasts a restart, so that an open tab carries on."""

import contextlib
import ipaddress
import json
import logging
import secrets
import socket
import sys
from pathlib import Path
from typing import Any

import flask
import waitress

from hke_jax.data.writing import replacing
from hke_jax.errors import InputError
from hke_jax.ui.app import MAX_REQUEST_BYTES, create_app
from hke_jax.ui.service import Service

_ADDRESS_FILE = "server.json"
_THREADS = 16
# A browser opens up to six connections.
_CONNECTIONS = 600
# A request gives up the GIL dozens of times, and by default waits 5 ms for the learner at each.
_SWITCH_SECONDS = 2e-4


def _last_address(workdir: Path) -> tuple[int, str]:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        match json.loads((workdir / _ADDRESS_FILE).read_bytes()):
            case {"port": int(port), "token": str(token)} if token and 0 < port < 2**16:
                return port, token
    return 0, secrets.token_urlsafe(18)


def _keep_address(workdir: Path, port: int, token: str) -> None:
    """Apart from the database, which people pass around."""
    try:
        with replacing(workdir / _ADDRESS_FILE) as draft:
            draft.touch(0o600)
            draft.write_text(json.dumps({"port": port, "token": token}))
    except InputError as error:
        logging.getLogger("hke_jax").warning(
            "Cannot write %s (%s), so the address will change at the next start.",
            workdir / _ADDRESS_FILE,
            getattr(error.__cause__, "strerror", error),
        )


def _listen(host: str, ports: list[int]) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for port in ports:
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            cause = error.strerror
    raise InputError(f"Cannot listen on {host}: {cause}; choose another --port or --host.")


def make_server(app: flask.Flask, listener: socket.socket) -> Any:
    return waitress.create_server(
        app,
        sockets=[listener],
        threads=_THREADS,
        connection_limit=_CONNECTIONS,
        max_request_body_size=MAX_REQUEST_BYTES,
        # What a stalled download has not taken waits in a temporary file, and holds no thread.
        outbuf_high_watermark=sys.maxsize,
        asyncore_use_poll=True,
    )


def serve(service: Service, host: str, port: int) -> None:
    """Prints the address, and serves until interrupted. Port 0 is the study's last, or else any free one."""
    workdir = service.study.workdir
    last_port, token = _last_address(workdir)
    with _listen(host, [port] if port else [last_port, 0]) as listener:
        bound, port = listener.getsockname()[:2]
        if port != last_port:
            _keep_address(workdir, port, token)
        server = make_server(create_app(service, token), listener)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        sys.setswitchinterval(_SWITCH_SECONDS)
        address = ipaddress.ip_address(bound)
        if not address.is_loopback:
            print("Anyone who has this address can answer and edit, and it is not encrypted.")
        shown = socket.gethostname() if address.is_unspecified else f"[{host}]" if ":" in host else host
        print(f"Open http://{shown}:{port}/?token={token}", flush=True)
        server.run()
