"""The links with which people answer. The file holds no token, so a copy of it opens none of them."""

import collections
import itertools
import secrets
import time
from typing import Any, NamedTuple

import msgspec

from hke_jax.errors import InputError
from hke_jax.storage.database import Database
from hke_jax.storage.names import Names, folded, names_ever_used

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
        outside_id: for a visitor, any id that a platform gave them. Their `person` is a pseudonym.
        withdrawn: when that was.
    """

    id: int
    salt: str
    person: str | None
    parent: int | None
    outside_id: str | None
    withdrawn: float | None
    terms: Terms

    @property
    def is_withdrawn(self) -> bool:
        return self.withdrawn is not None


class Links:
    """Nothing is kept in memory, so what another process makes or withdraws holds at once."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def with_id(self, link: int) -> Link | None:
        return next(iter(self._read("own.id = ?", link)), None)

    def with_salt(self, salt: str) -> Link | None:
        return next(iter(self._read("own.salt = ?", salt)), None)

    def standing(self) -> list[Link]:
        """Those that the owner made and has not withdrawn, oldest first."""
        return self._read("own.parent IS NULL AND own.withdrawn IS NULL")

    def of(self, person: str | None) -> list[Link]:
        """The person's links that stand, also as a visitor. For None, the open one."""
        return [link for link in self._read("own.participant IS ?", person) if not link.is_withdrawn]

    def with_outside_id(self, outside_id: str | None) -> list[Link]:
        return [link for link in self._read("own.outside_id = ?", outside_id) if not link.is_withdrawn]

    def visitors(self, link: Link) -> int:
        query = "SELECT count(DISTINCT coalesce(outside_id, visitor)) FROM links WHERE parent = ?"
        return int(self._database.query(query, [link.id])[0][0])

    def outside_ids(self) -> dict[str, list[str]]:
        """The key to the pseudonyms: each visitor's id or, after a merge, ids."""
        ids = collections.defaultdict[str, list[str]](list)
        for person, outside_id in self._database.query(
            "SELECT DISTINCT participant, outside_id FROM links WHERE outside_id IS NOT NULL ORDER BY id"
        ):
            ids[person].append(outside_id)
        return dict(ids)

    def made_for(self, name: str | None) -> Link | None:
        """After a merge a person may have several, and each is still found by the name that it came with."""
        person = name and Names(self._database).current(name)
        links, merged = [each for each in self.of(person) if each.parent is None], self.merged_from()
        for wanted in (name, None):
            if fitting := [each for each in links if merged.get(each.id) == wanted]:
                return fitting[0]
        return next(iter(links), None)

    def merged_from(self) -> dict[int, str]:
        """For each link that a merge gave to another person, the name that it had before."""
        query = "SELECT value FROM people_changes, json_each(detail, ?) WHERE people_changes.id = ?"
        return {
            link: merge.name
            for merge in reversed(Names(self._database).merges)
            for (link,) in self._database.query(query, ['$.rows."links.participant"', merge.change])
        }

    def change(self, link: Link, terms: Terms) -> Link:
        with self._database.transaction() as connection:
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

    def admit(self, link: Link, browser: str, outside_id: str | None = None) -> Link | None:
        """A visitor's own link, or None if they are shut out.

        An id proves nothing, since others may know it. So a person is a `browser`, the digest of its secret
        and the id, and what the browsers of one id share is only their count of answers.
        """
        with self._database.transaction():
            earlier = self._read("own.visitor = ?", browser)
            if returning := [each for each in earlier if each.parent == link.id]:
                return returning[0]
            namesakes = self._read("own.outside_id = ? AND own.parent = ?", outside_id, link.id)
            if any(each.is_withdrawn for each in (link, *namesakes)):
                return None
            [(count,)] = self._database.query("SELECT count(*) FROM links WHERE parent = ?", [link.id])
            if count >= MOST_VISITORS:
                raise VisitorError(f"This link has had its {MOST_VISITORS:,} visitors; ask for a new one.")
            return self.add(
                earlier[-1].person if earlier else self._pseudonym(), link.id, browser, outside_id
            )

    def answered(self, link: Link) -> int:
        """Its person's answers that stand, of those given since it was made; for an id, in any browser."""
        [(count,)] = self._database.query(
            "SELECT count(DISTINCT replies.id) FROM links JOIN replies USING (participant)"
            " WHERE (links.id = ? OR outside_id = ? AND +parent = ?)"
            " AND replies.id > after_answer AND state = 'given' AND source = 'person' AND part_of IS NULL",
            [link.id, link.outside_id, link.parent],
        )
        return int(count)

    def was_in_time(self, link: Link, question: int, seconds: float) -> bool:
        """Whether an answer that took so long was given before the link was withdrawn."""
        query = "SELECT id FROM screens WHERE participant = ? AND time + ? <= ?"
        return (question,) in self._database.query(query, [link.person, seconds, link.withdrawn])

    def has_shown(self, link: Link, item: int) -> bool:
        """Whether the item has been on a screen of its person's."""
        [(found,)] = self._database.query(
            "SELECT EXISTS (SELECT 1 FROM screens, json_each(items) WHERE participant = ?1 AND value = ?2)",
            [link.person, item],
        )
        return bool(found)

    def _pseudonym(self) -> str:
        used = set(map(folded, names_ever_used(self._database)))
        return next(name for n in itertools.count(1) if folded(name := f"visitor {n}") not in used)

    def add(
        self,
        person: str | None,
        parent: int | None = None,
        browser: str | None = None,
        outside_id: str | None = None,
    ) -> Link:
        [(number,)] = self._database.query(
            "INSERT INTO links (salt, participant, parent, visitor, outside_id, time, after_answer)"
            " VALUES (?, ?, ?, ?, ?, ?, (SELECT coalesce(max(id), 0) FROM answers)) RETURNING id",
            [secrets.token_hex(SALT_LENGTH // 2), person, parent, browser, outside_id, time.time()],
        )
        return self._read("own.id = ?", number)[0]

    def _read(self, condition: str, *parameters: Any) -> list[Link]:
        rows = self._database.query(
            "SELECT own.id, own.salt, own.participant, own.parent, own.outside_id,"
            " coalesce(own.withdrawn, made.withdrawn),"
            " made.parameter, made.screens, made.code, made.return_to"
            " FROM links AS own JOIN links AS made ON made.id = coalesce(own.parent, own.id)"
            f" WHERE {condition} ORDER BY own.id",
            parameters,
        )
        return [Link._make([*row[:6], Terms(*row[6:])]) for row in rows]
