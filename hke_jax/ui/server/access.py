"""What each kind of token may do. A link is refused whatever is not listed for it."""

import hmac
from collections.abc import Callable, Collection
from typing import NamedTuple

from hke_jax.errors import InputError
from hke_jax.storage.links import SALT_LENGTH, VisitorError
from hke_jax.ui.protocol import File, ForbiddenError, Json, UnknownTokenError, refusal
from hke_jax.ui.server.guest import Entrance, FormerGuest, Guest
from hke_jax.ui.server.sharing import Sharing
from hke_jax.ui.service import Service, by_name

_AWAY = "The study cannot take answers just now."
_FAILED = "That did not work; reload the page."


class Role(NamedTuple):
    """`routes` are the application's endpoints that it may use, or None for all."""

    routes: Collection[str] | None
    call: Callable[[str, object], Json]
    media: Callable[[int, str], File]


class Gate:
    def __init__(self, service: Service, owner_token: str, public: str = "") -> None:
        self._service, self._owner_token = service, owner_token
        self._sharing = sharing = Sharing(service.study.database, owner_token, public)
        self.sharing_calls = by_name(
            sharing.links, sharing.make_link, sharing.change_link, sharing.withdraw_link
        )

    def is_owner(self, token: str) -> bool:
        return hmac.compare_digest(token.encode(), self._owner_token.encode())

    def role(self, token: str) -> Role:
        if self.is_owner(token):
            return Role(None, self._call_as_owner, self._service.media)
        if (link := self._sharing.link_of(token)) is None:
            raise UnknownTokenError
        if link.person is None:
            entrance = Entrance(self._sharing, link)
            return Role({"call"}, self._only(entrance.about, entrance.join), _no_media)
        if link.is_withdrawn:
            return Role({"call"}, FormerGuest(self._service, self._sharing.store, link).call, _no_media)
        guest = Guest(self._service, self._sharing.store, link)
        calls = self._only(
            guest.about, guest.screen, guest.reply, guest.take_back, guest.put_back, guest.news
        )
        return Role({"call", "media"}, calls, guest.media)

    def item_key(self, token: str, cookie: str) -> str:
        """What stands for the token in the address of a picture or a clip, which can have no header.

        It works only beside this cookie. So a proxy's log, which has the key, opens nothing; nor does
        another port of the host, which gets the cookie.
        """
        salt = "" if self.is_owner(token) else token[:SALT_LENGTH]
        return f"{salt}.{hmac.new(token.encode(), f'items {cookie}'.encode(), 'sha256').hexdigest()[:32]}"

    def token_behind(self, key: str, cookie: str) -> str:
        salt, _, _ = key.partition(".")
        token = self._sharing.signed(salt) if salt else self._owner_token
        return token if hmac.compare_digest(key.encode(), self.item_key(token, cookie).encode()) else ""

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


def _no_media(item: int, size: str) -> File:
    raise ForbiddenError
