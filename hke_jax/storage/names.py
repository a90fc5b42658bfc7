"""Who goes by which name, after every rename and merge."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from hke_jax.errors import InputError
from hke_jax.storage.database import Database

# The page's name for someone who answers alone and has given none.
ANONYMOUS = "anonymous"
# The rows of `people_changes` that rewrote names in other tables.
_RENAMINGS = "action IN ('rename', 'merge', 'separate')"


def last_renaming(database: Database) -> int:
    """Rows that were read before it are out of date. Read it first, and a race only reads them twice."""
    return int(database.query(f"SELECT coalesce(max(id), 0) FROM people_changes WHERE {_RENAMINGS}")[0][0])


class Merge(NamedTuple):
    """`change` is its row of `people_changes`, and `name` the one that it did away with."""

    change: int
    name: str
    first_name: str


class Names:
    """The names as they are now. A former name leads to its person, until it is given to someone else.

    Attributes:
        merges: those that were not taken back, oldest first.
    """

    def __init__(self, database: Database) -> None:
        self.merges: list[Merge] = []
        # People are told apart by their first names, since later ones can change hands.
        self._first_of: dict[str, str] = {}
        self._name_of: dict[str, str] = {}
        self._merged_into: dict[str, str] = {}
        changes = database.query(
            "SELECT id, action, person, json_extract(detail, '$.to'), json_extract(detail, '$.merge')"
            f" FROM people_changes WHERE {_RENAMINGS} ORDER BY id"
        )
        for change, action, name, to, undone in changes:
            first = self.first(name)
            if action == "rename":
                self._first_of[to], self._name_of[first] = first, to
            elif action == "merge":
                self._merged_into[first] = self.first(to)
                self.merges.append(Merge(change, name, first))
            else:
                [merge] = [each for each in self.merges if each.change == undone]
                self.merges.remove(merge)
                del self._merged_into[merge.first_name]
                self._first_of[name] = merge.first_name

    def first(self, name: str) -> str:
        """The name under which the person began. What is cached under it outlasts a rename."""
        return self._first_of.get(name, name)

    def lineage(self, name: str) -> list[object]:
        """Tells people apart across renames, and a merged person from either part."""
        return [self.first(name), *(each.change for each in self.merges if self.holder(each) == name)]

    def current(self, name: str) -> str:
        return self._present(self.first(name))

    def holder(self, merge: Merge) -> str:
        """Who has the answers that were merged."""
        return self._present(merge.first_name)

    def former(self) -> set[str]:
        names = {*self._first_of, *self._name_of, *self._merged_into}
        return {name for name in names if self.current(name) != name}

    def _present(self, first: str) -> str:
        while first in self._merged_into:
            first = self._merged_into[first]
        return self._name_of.get(first, first)


def person_meant(database: Database, name: str) -> str:
    """Whom the owner means by a name, a former one, or a visitor's id that is nobody's name."""
    person = Names(database).current(name)
    query = "SELECT participant FROM links WHERE outside_id = ? ORDER BY id"
    visitors = database.query(query, [name]) if name.isprintable() else []
    return visitors[0][0] if visitors and name not in names_ever_used(database) else person


def known_people(database: Database) -> list[str]:
    """Those who have replied, edited a tree or got a link, in alphabetical order."""
    rows = database.query(
        "SELECT participant FROM answers UNION SELECT participant FROM statements"
        " UNION SELECT author FROM statements"
        " UNION SELECT participant FROM links WHERE withdrawn IS NULL"
    )
    return sorted((name for (name,) in rows if name), key=folded)


def names_ever_used(database: Database) -> set[str]:
    """Also by whoever has only been shown a screen, or has another name now."""
    rows = database.query("SELECT participant FROM screens UNION SELECT participant FROM links")
    return {
        ANONYMOUS,
        *known_people(database),
        *Names(database).former(),
        *(name for (name,) in rows if name),
    }


def is_program(database: Database, name: str) -> bool:
    """Whether all their replies are a model's. One by a person would make the others pass for a person's."""
    return database.query("SELECT DISTINCT source FROM answers WHERE participant = ?", [name]) == [("model",)]


def check_no_program(database: Database, name: str) -> None:
    if is_program(database, name):
        raise InputError(f"A program answers as {name!r}; give a person another name.")


def folded(name: str) -> str:
    """The same for names that differ only in case or spacing."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def lookalikes(name: str, others: Iterable[str]) -> list[str]:
    return [other for other in others if other != name and folded(other) == folded(name)]
