"""The links with which people answer. The file holds no token, so a copy of it opens none of them."""

import itertools
import secrets
import time
from typing import Any, NamedTuple

import msgspec

from hke_jax.errors import InputError
from hke_jax.storage.database import Database
from hke_jax.storage.names import folded, names_ever_used

SALT_LENGTH = 12
MOST_VISITORS = 10_000


class VisitorError(InputError):
    """Why a visitor of the open link is not let in, in words for them."""


class Terms(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a link asks for, and how it ends.

    Attributes:
        parameter: the query parameter from which an open link takes each visitor's id.
        screens: the number of answers after which it ends.
        code: shown at the end.
        return_to: the address that is offered at the end.
    """

    parameter: str | None = None
    screens: int | None = None
    code: str | None = None
    return_to: str | None = None


class Link(NamedTuple):
    """The open link has no `person`. Each of its visitors gets a link too, which has its terms and its fate.

    Attributes:
        salt: what its token is made from, together with the owner's.
        parent: for a visitor, the open link.
        visitor: for a visitor, their id.
    """

    id: int
    salt: str
    person: str | None
    parent: int | None
    visitor: str | None
    is_withdrawn: bool
    terms: Terms


class Links:
    """Nothing is kept in memory, so what another process makes or withdraws holds at once."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def with_salt(self, salt: str) -> Link | None:
        return next(iter(self._read("own.salt = ?", salt)), None)

    def standing(self) -> list[Link]:
        """Those that the owner made and has not withdrawn, oldest first."""
        return self._read("own.parent IS NULL AND own.withdrawn IS NULL")

    def of(self, person: str | None) -> list[Link]:
        """The person's links that stand, also as a visitor. For None, the open one."""
        return [link for link in self._read("own.participant IS ?", person) if not link.is_withdrawn]

    def visitors(self, link: Link) -> int:
        return int(self._database.query("SELECT count(*) FROM links WHERE parent = ?", [link.id])[0][0])

    def made_for(self, person: str | None) -> Link | None:
        return next((link for link in self.of(person) if link.parent is None), None)

    def make(self, person: str | None, terms: Terms) -> Link:
        """A link that stands already keeps its token, and takes these terms."""
        with self._database.transaction() as connection:
            link = self.made_for(person) or self._add(person)
            connection.execute(
                "UPDATE links SET parameter = ?, screens = ?, code = ?, return_to = ? WHERE id = ?",
                [*msgspec.structs.astuple(terms), link.id],
            )
        return link._replace(terms=terms)

    def withdraw(self, link: int) -> None:
        with self._database.transaction() as connection:
            connection.execute(
                "UPDATE links SET withdrawn = ? WHERE id = ? AND withdrawn IS NULL", [time.time(), link]
            )

    def admit(self, link: Link, visitor: str) -> Link:
        """The visitor's own link. Their person is a new one, unless an open link has had this id before."""
        with self._database.transaction():
            earlier = self._read("own.visitor = ?", visitor)
            if returning := [each for each in earlier if each.parent == link.id]:
                return returning[0]
            if self.visitors(link) >= MOST_VISITORS:
                raise VisitorError(f"This link has had its {MOST_VISITORS:,} visitors; ask for a new one.")
            same = [each.person for each in earlier if each.terms.parameter == link.terms.parameter]
            person = same[-1] if same else self._unused_name(visitor if link.terms.parameter else None)
            return self._add(person, link.id, visitor)

    def answered(self, link: Link) -> int:
        """Its person's answers that stand, of those given since it was made."""
        [(count,)] = self._database.query(
            "SELECT count(*) FROM links JOIN replies USING (participant) WHERE links.id = ?"
            " AND replies.id > after_answer AND state = 'given' AND source = 'person'",
            [link.id],
        )
        return int(count)

    def has_shown(self, link: Link, item: int) -> bool:
        """Whether the item has been on a screen of its person's."""
        [(found,)] = self._database.query(
            "SELECT EXISTS (SELECT 1 FROM screens, json_each(items) WHERE participant = ?1 AND value = ?2)",
            [link.person, item],
        )
        return bool(found)

    def _unused_name(self, wanted: str | None) -> str:
        used = set(map(folded, names_ever_used(self._database)))
        names = (
            f"visitor {number}" if wanted is None else f"{wanted} ({number})" if number > 1 else wanted
            for number in itertools.count(1)
        )
        return next(name for name in names if folded(name) not in used)

    def _add(self, person: str | None, parent: int | None = None, visitor: str | None = None) -> Link:
        [(number,)] = self._database.query(
            "INSERT INTO links (salt, participant, parent, visitor, time, after_answer)"
            " VALUES (?, ?, ?, ?, ?, (SELECT coalesce(max(id), 0) FROM answers)) RETURNING id",
            [secrets.token_hex(SALT_LENGTH // 2), person, parent, visitor, time.time()],
        )
        return self._read("own.id = ?", number)[0]

    def _read(self, condition: str, *parameters: Any) -> list[Link]:
        rows = self._database.query(
            "SELECT own.id, own.salt, own.participant, own.parent, own.visitor,"
            " coalesce(own.withdrawn, made.withdrawn),"
            " made.parameter, made.screens, made.code, made.return_to"
            " FROM links AS own JOIN links AS made ON made.id = coalesce(own.parent, own.id)"
            f" WHERE {condition} ORDER BY own.id",
            parameters,
        )
        return [
            Link(number, salt, person, parent, visitor, withdrawn is not None, Terms(*terms))
            for number, salt, person, parent, visitor, withdrawn, *terms in rows
        ]
