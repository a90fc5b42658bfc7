"""Where a study is served, and the owner's token. Both stay out of the database, which is passed around."""

import contextlib
import json
import secrets
import socket
import urllib.parse
from pathlib import Path
from typing import NamedTuple

from hke_jax.data.writing import replacing
from hke_jax.errors import InputError

FILE_NAME = "server.json"
LOOPBACK = "127.0.0.1"


class Address(NamedTuple):
    """`host` is as others would write it, and `public` is where a proxy in front of the server is reached."""

    port: int
    token: str
    host: str = LOOPBACK
    public: str = ""

    def direct(self) -> str:
        return f"http://{self.host}:{self.port}/"

    def url(self, token: str) -> str:
        """A browser never sends a fragment, so no proxy can log it."""
        return f"{self.public or self.direct()}#token={token}"


def new_address(port: int = 0) -> Address:
    return Address(port, secrets.token_urlsafe(18))


def read_address(workdir: Path) -> Address | None:
    with contextlib.suppress(OSError, ValueError, RecursionError):
        match json.loads((workdir / FILE_NAME).read_bytes()):
            case {"port": int(port), "token": str(token), **rest} if token and 0 < port < 2**16:
                return Address(port, token, str(rest.get("host", LOOPBACK)), str(rest.get("public", "")))
    return None


def write_address(workdir: Path, address: Address) -> None:
    with replacing(workdir / FILE_NAME) as draft:
        draft.touch(0o600)
        draft.write_text(json.dumps(address._asdict()))


def settled_address(workdir: Path, public: str | None = None) -> Address:
    """The study's address, with any `public` from now on. A study that was never served gets one here."""
    address = stored = read_address(workdir)
    if address is None:
        with socket.create_server((LOOPBACK, 0)) as listener:
            address = new_address(listener.getsockname()[1])
    if public is not None:
        address = address._replace(public=public)
    if address != stored:
        write_address(workdir, address)
    return address


def checked_web_address(text: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urllib.parse.urlsplit(text := text.strip())
        if parts.scheme in ("http", "https") and parts.hostname and text.isprintable() and " " not in text:
            return text
    raise InputError(f"{text!r} is no web address; give one that starts with https:// or http://.")


def checked_public(text: str) -> str:
    """Empty for none."""
    if {"?", "#"} & set(text):
        raise InputError(f"Give the address without a query, such as https://example.org/hke/, not {text!r}.")
    return text and checked_web_address(text).rstrip("/") + "/"
