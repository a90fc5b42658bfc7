"""One structured chat completion from an OpenAI-compatible endpoint, and what each failure means."""

import ipaddress
import os
import time
import urllib.parse
from http import HTTPStatus
from typing import Any

import msgspec

from hke_jax.errors import InputError
from hke_jax.participants.calling import (
    DeclinedError,
    MalformedReplyError,
    StopError,
    UnavailableError,
    asked_pause,
)
from hke_jax.participants.meter import Meter

# Not OPENAI_API_KEY, which would go to whatever endpoint is named.
KEY_VARIABLE = "HKE_API_KEY"
# The tokens that a reply may take, thinking included. Each reply that is cut off doubles them.
_FIRST_ROOM, _MOST_ROOM = 2048, 8192
_MOST_BYTES, _MOST_QUOTED = 2**22, 300
_REMEDIES = {
    HTTPStatus.UNAUTHORIZED: f"put the right key in the environment variable {KEY_VARIABLE}",
    HTTPStatus.PAYMENT_REQUIRED: "add credit to the account",
    HTTPStatus.FORBIDDEN: f"check that the key in {KEY_VARIABLE} may use this model",
    HTTPStatus.NOT_FOUND: "check --model, and that --endpoint is the base address, which mostly ends in /v1",
}
_TRANSIENT = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Tokens(msgspec.Struct):
    total_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Tokens | None = None


def printable(text: str) -> str:
    """On one line, and without anything that a terminal would act on."""
    return "".join(each for each in " ".join(text.split()) if each.isprintable() or each in "\u200c\u200d")


def _checked_host(address: object) -> str:
    try:
        parts = urllib.parse.urlsplit(address if isinstance(address, str) else "")
        is_plain = parts.port != 0 and not (parts.query or parts.fragment or "@" in parts.netloc)
        if parts.scheme in ("http", "https") and parts.hostname and is_plain:
            return parts.hostname
    except ValueError:
        pass
    # The address is not repeated, since it may hold a password.
    raise InputError(
        "Give --endpoint as a base address, such as http://127.0.0.1:8080/v1, with no password or query. A"
        f" key goes in the environment variable {KEY_VARIABLE}."
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Endpoint:
    """It follows no redirect, and leaves trying again to its caller. Threads may share it."""

    def __init__(self, address: str, model: str, timeout: float, meter: Meter) -> None:
        self.host, self._key = _checked_host(address), os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that no key has; set it again.")
        try:
            import openai
        except ImportError:
            raise InputError(
                'A chat model needs its client; run pip install ".[chat]" in the project.'
            ) from None
        self._model, self._timeout, self._meter = model, timeout, meter
        self._room, self._takes_schemas, self._status_error = _FIRST_ROOM, True, openai.APIStatusError
        # The client wants a key even where the server does not, and adds any account that it finds.
        key, nothing = self._key or "none", openai.Omit()
        headers: Any = {"OpenAI-Organization": nothing, "OpenAI-Project": nothing}
        self._client = openai.OpenAI(
            base_url=address,
            api_key=key,
            timeout=timeout,
            max_retries=0,
            default_headers=headers | {"Authorization": f"Bearer {key}"},
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=not _is_loopback(self.host)
            ),
        )

    def complete(self, messages: Any, schema: dict[str, Any], tokens: int) -> dict[str, Any]:
        """The reply's JSON object. `tokens` is the estimate, which stands if the endpoint gives no count."""
        room, takes_schemas = self._room, self._takes_schemas
        strict = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
        self._meter.charge(tokens)
        try:
            body = self._body(messages, strict if takes_schemas else {"type": "json_object"}, room)
        except self._status_error as error:
            failure = self._failure(error)
            self._meter.add(-(asked_pause(failure) is not None), -tokens)
            # Some services have only JSON mode, for which the prompt describes the reply too.
            is_about_schema = "response_format" in error.message or "json_schema" in error.message
            if takes_schemas and is_about_schema and isinstance(failure, DeclinedError):
                self._takes_schemas = False
                return self.complete(messages, schema, tokens)
            raise failure from None
        except Exception as error:  # While the body is read, the client lets its transport's errors through.
            remedy = "check --endpoint, or give a slow server more --timeout or fewer --workers"
            raise UnavailableError(
                f"No reply from {self.host} ({self._quoted(str(error))}); {remedy}."
            ) from None
        try:
            completion = msgspec.json.decode(body, type=_Completion)
        except msgspec.DecodeError:
            raise UnavailableError(f"{self.host} sent no chat completion; check --endpoint.") from None
        if completion.usage and completion.usage.total_tokens:
            self._meter.add(0, max(completion.usage.total_tokens, 0) - tokens)
        return self._answer(completion, room)

    def _body(self, messages: Any, form: Any, room: int) -> bytes:
        """The client's timeout is for each read, which a reply that trickles in would never reach."""
        body, deadline = b"", time.monotonic() + self._timeout
        with self._client.chat.completions.with_streaming_response.create(
            model=self._model, messages=messages, response_format=form, max_completion_tokens=room
        ) as response:
            for part in response.iter_bytes():
                if len(body := body + part) > _MOST_BYTES or time.monotonic() > deadline:
                    raise TimeoutError("The reply timed out.")
        return body

    def _answer(self, completion: _Completion, room: int) -> dict[str, Any]:
        choice = completion.choices[0] if completion.choices else _Choice(_Message())
        if choice.message.refusal or choice.finish_reason == "content_filter":
            raise DeclinedError("The model refused, or its content filter did.")
        if choice.finish_reason == "length":
            self._room = min(max(self._room, 2 * room), _MOST_ROOM)
            raise (MalformedReplyError if room < _MOST_ROOM else DeclinedError)("The reply was cut off.")
        # A server that does not enforce the schema may let the model think aloud, or fence its JSON.
        text = (choice.message.content or "").rpartition("</think>")[2]
        try:
            return msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=dict)
        except (msgspec.DecodeError, RecursionError):
            raise MalformedReplyError(f"The reply {'is no JSON object' if text else 'was empty'}.") from None

    def _failure(self, error: Any) -> Exception:
        status = error.status_code
        words = f"{self.host} replied {status}"
        # A service that refuses a key may repeat parts of it.
        if status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            told = error.body.get("message") if isinstance(error.body, dict) else None
            words += f" ({self._quoted(str(told or error.message))})"
        if "insufficient_quota" in (error.code, error.type):
            status = HTTPStatus.PAYMENT_REQUIRED
        if status in _REMEDIES or status < HTTPStatus.BAD_REQUEST:
            remedy = _REMEDIES.get(status, "no redirect is followed, so give the new address as --endpoint")
            return StopError(f"{words}; {remedy}.")
        if status in _TRANSIENT or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return UnavailableError(f"{words}.", status, error.response.headers)
        return DeclinedError(f"{words}.")

    def _quoted(self, text: str) -> str:
        return printable(text.replace(self._key, "***") if self._key else text)[:_MOST_QUOTED]
