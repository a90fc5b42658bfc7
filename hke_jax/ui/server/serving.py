"""Serving the page at an address that outlasts a restart, so that an open tab carries on."""

import ipaddress
import logging
import socket
import sys
from pathlib import Path
from typing import Any
from wsgiref.types import WSGIApplication

import waitress
from waitress.buffers import OverflowableBuffer
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser

from hke_jax.errors import InputError
from hke_jax.ui.server.address import FILE_NAME, Address, new_address, read_address, write_address
from hke_jax.ui.server.app import MAX_REQUEST_BYTES, create_app
from hke_jax.ui.service import Service

_THREADS = 16
# A browser opens up to six connections.
_CONNECTIONS = 600
# Windows has only `select`, for which Python allows 512 sockets.
_WINDOWS_CONNECTIONS = 500
# A connection has its socket, and may have a temporary file for each direction. The study needs some too.
_FILES_EACH, _OTHER_FILES = 3, 128
# A request gives up the GIL dozens of times, and by default waits 5 ms for the learner at each.
_SWITCH_SECONDS = 2e-4


def _keep_address(workdir: Path, address: Address) -> None:
    try:
        write_address(workdir, address)
    except InputError as error:
        logging.getLogger("hke_jax").warning(
            "Cannot write %s (%s), so the address will change at the next start.",
            workdir / FILE_NAME,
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


def _most_connections() -> int:
    """It raises the limit on open files as far as they need: macOS starts at 256."""
    if sys.platform == "win32":
        return _WINDOWS_CONNECTIONS
    import resource

    wanted, limits = _CONNECTIONS * _FILES_EACH + _OTHER_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)
    now, most = (wanted if each == resource.RLIM_INFINITY else min(each, wanted) for each in limits)
    if now < most:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, limits[1]))
    return max((most - _OTHER_FILES) // _FILES_EACH, _THREADS)


class _Body(OverflowableBuffer):
    def append(self, data: bytes) -> None:
        if len(self) <= MAX_REQUEST_BYTES:
            super().append(data)


class _Parser(HTTPRequestParser):
    """Reads too long a body to its end, and keeps only enough for the application to refuse it.

    At its own limit waitress hangs up while the client is sending, which then never sees why.
    """

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _Body(self.adj.inbuf_overflow)


class _Channel(HTTPChannel):
    parser_class = _Parser


def make_server(app: WSGIApplication, listener: socket.socket) -> Any:
    server = waitress.create_server(
        app,
        sockets=[listener],
        threads=_THREADS,
        connection_limit=_most_connections(),
        max_request_body_size=sys.maxsize,
        # What a stalled download has not taken waits in a temporary file, and holds no thread.
        outbuf_high_watermark=sys.maxsize,
        asyncore_use_poll=True,
    )
    server.channel_class = _Channel
    return server


def serve(service: Service, host: str, port: int) -> None:
    """Prints the address, and serves until interrupted. Port 0 is the study's last, or else any free one."""
    workdir = service.study.workdir
    stored = read_address(workdir)
    last = stored or new_address()
    with _listen(host, [port] if port else [last.port, 0]) as listener:
        bound, port = listener.getsockname()[:2]
        bound = ipaddress.ip_address(bound)
        shown = socket.gethostname() if bound.is_unspecified else f"[{host}]" if ":" in host else host
        if (address := last._replace(host=shown, port=port)) != stored:
            _keep_address(workdir, address)
        server = make_server(create_app(service, address.token, address.public), listener)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        sys.setswitchinterval(_SWITCH_SECONDS)
        if not bound.is_loopback:
            print("Whatever travels to this port is not encrypted.")
        if address.public:
            print(f"The proxy at {address.public} must pass requests on to {address.direct()}")
        if address.public or not bound.is_loopback:
            print("This address can do everything. Give others a link from People, or from `hke links`.")
        print(f"Open {address.url(address.token)}", flush=True)
        server.run()
