"""What each kind of token may do. A link is refused whatever is not listed for it."""

import hmac
from collections.abc import Callable, Collection
from typing import NamedTuple

from hke_jax.errors import InputError
from hke_jax.storage.links import VisitorError
from hke_jax.ui.protocol import ForbiddenError, Json, UnknownTokenError, WithdrawnError, refusal
from hke_jax.ui.server.guest import Entrance, Guest
from hke_jax.ui.server.sharing import Sharing
from hke_jax.ui.service import Service, by_name

_AWAY = "The study cannot take answers just now."
_FAILED = "That did not work; reload the page."


class Role(NamedTuple):
    """`routes` are the application's endpoints that it may use, or None for all."""

    routes: Collection[str] | None
    call: Callable[[str, object], Json]
    may_see: Callable[[int], bool]


class Gate:
    def __init__(self, service: Service, owner_token: str, public: str = "") -> None:
        self._service, self._owner_token = service, owner_token
        self._sharing = sharing = Sharing(service.study.database, owner_token, public)
        self.sharing_calls = by_name(sharing.links, sharing.make_link, sharing.withdraw_link)

    def is_owner(self, token: str) -> bool:
        return hmac.compare_digest(token.encode(), self._owner_token.encode())

    def role(self, token: str) -> Role:
        if self.is_owner(token):
            return Role(None, self._call_as_owner, lambda item: True)
        if (link := self._sharing.link_of(token)) is None:
            raise UnknownTokenError
        if link.is_withdrawn:
            raise WithdrawnError
        if link.person is None:
            entrance = Entrance(self._sharing, link)
            return Role({"index", "call"}, self._only(entrance.about, entrance.join), lambda item: False)
        guest = Guest(self._service, self._sharing.store, link)
        calls = self._only(guest.about, guest.screen, guest.reply, guest.take_back, guest.news)
        return Role({"index", "call", "media"}, calls, guest.may_see)

    def refusal(self, token: str, error: InputError) -> Json:
        """Only the owner learns the cause, whose words may name files and folders."""
        told = refusal(error)
        if self.is_owner(token) or isinstance(error, ForbiddenError | VisitorError):
            return told
        return told | {"error": _AWAY if told["later"] else _FAILED}

    def _call_as_owner(self, name: str, arguments: object) -> Json:
        if name in self.sharing_calls:
            return self._service.run(self.sharing_calls, name, arguments) or {}
        return self._service.call(name, arguments)

    def _only(self, *allowed: Callable[..., Json]) -> Callable[[str, object], Json]:
        calls = by_name(*allowed)

        def call(name: str, arguments: object) -> Json:
            if name not in calls:
                raise ForbiddenError
            return self._service.run(calls, name, arguments)

        return call
