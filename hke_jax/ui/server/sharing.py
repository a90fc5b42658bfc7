"""Making and withdrawing links, and their tokens."""

import hmac
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import checked_name
from hke_jax.storage.database import Database
from hke_jax.storage.links import SALT_LENGTH, Link, Links, Terms
from hke_jax.storage.names import Names, check_no_program
from hke_jax.study.arguments import checked_person
from hke_jax.ui.protocol import Json
from hke_jax.ui.server.address import checked_web_address

_SIGNATURE_LENGTH = 32
_MOST_SCREENS = 1_000_000
_NO_TERMS = Terms()


class Sharing:
    """A link's token is its salt, signed with the owner's token. None is stored, yet each can be shown.

    `public` is where others reach the server, if that is known.
    """

    def __init__(self, database: Database, owner_token: str, public: str = "") -> None:
        self.store = Links(database)
        self._database, self._key, self._public = database, owner_token.encode(), public

    def token(self, link: Link) -> str:
        return self.signed(link.salt)

    def link_of(self, token: str) -> Link | None:
        salt = token[:SALT_LENGTH]
        is_signed = hmac.compare_digest(token.encode(), self.signed(salt).encode())
        return self.store.with_salt(salt) if is_signed else None

    def links(self) -> Json:
        return {"public": self._public, "links": list(map(self._described, self.store.standing()))}

    def make_link(self, name: str | None, terms: Terms = _NO_TERMS) -> Json:
        """The person's link or, without a name, the open one. One that stands takes the new terms."""
        with self._database.transaction():
            if (link := self.store.made_for(name := _checked_holder(name))) is None:
                if person := name and Names(self._database).current(name):
                    check_no_program(self._database, person)
                link = self.store.add(person)
            return self.change_link(link.id, terms)

    def change_link(self, link: int, terms: Terms) -> Json:
        """It keeps its token."""
        terms, found = _checked_terms(terms), self.store.with_id(link)
        if found is None or found.is_withdrawn or found.parent:
            raise InputError("That link no longer stands; make a new one.")
        if terms.parameter and found.person is not None:
            raise InputError("Only the open link takes an id from a parameter; leave that out.")
        return self._described(self.store.change(found, terms))

    def withdraw_link(self, link: int) -> None:
        self.store.withdraw(link)

    def amend_all(self, names: Iterable[str | None], **changes: Any) -> list[Json]:
        """`make_link` for each or for none. A link that stands keeps its other terms."""

        def amended(name: str | None) -> Json:
            link = self.store.made_for(_checked_holder(name))
            return self.make_link(name, msgspec.structs.replace(link.terms if link else _NO_TERMS, **changes))

        with self._database.transaction():
            return list(map(amended, names))

    def withdraw_all(self, names: Iterable[str | None]) -> None:
        """A visitor's id stands for all the browsers that came with it."""
        with self._database.transaction():
            for name in map(_checked_holder, names):
                person = name and Names(self._database).current(name)
                if not (links := self.store.of(person) or self.store.with_outside_id(name)):
                    missing = "There is no open link" if name is None else f"{name!r} has no link"
                    raise InputError(f"{missing}; `hke links` lists those that stand.")
                for link in links:
                    self.store.withdraw(link.id)

    def _described(self, link: Link) -> Json:
        return {
            "id": link.id,
            "person": link.person,
            "made_for": self.store.merged_from().get(link.id),
            "token": self.token(link),
            "terms": msgspec.structs.asdict(link.terms),
            "answered": self.store.answered(link),
            "visitors": self.store.visitors(link),
        }

    def signed(self, salt: str) -> str:
        return salt + hmac.new(self._key, salt.encode(), "sha256").hexdigest()[:_SIGNATURE_LENGTH]


def _checked_holder(name: str | None) -> str | None:
    return None if name is None else checked_person(name)


def _checked_terms(terms: Terms) -> Terms:
    """An empty text is none."""
    parameter, code = (checked_name(text or "") or None for text in (terms.parameter, terms.code))
    return_to = checked_web_address(terms.return_to) if terms.return_to else None
    if parameter and (parameter == "token" or not re.fullmatch(r"[\w.-]+", parameter, re.ASCII)):
        raise InputError(f"A parameter cannot be called {parameter!r}; give a name such as PROLIFIC_PID.")
    if terms.screens is not None and not 1 <= terms.screens <= _MOST_SCREENS:
        raise InputError(f"A link ends after 1 to {_MOST_SCREENS:,} screens, not {terms.screens}.")
    if (code or return_to) and terms.screens is None:
        raise InputError("A completion code or address comes at the end; give the number of screens too.")
    return Terms(parameter, terms.screens, code, return_to)
