"""What a header says that its columns mean, with the roles that the user names."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from hke_jax.data.answer_files.sheet import Reading
from hke_jax.data.columns import ANSWER_TITLES, Titles, listed, no_column
from hke_jax.errors import InputError

HEADERLESS_FORMATS = ("odd_last", "odd_first", "odd_position", "anchored", "things")
FORMATS = ("auto", *HEADERLESS_FORMATS, "salmon", "next", "jspsych", "triplettools")
NAME_ROLES = ("anchor_name", "left_name", "right_name", "near_name")

_ALWAYS_OPTIONAL = ("participant", "source")
_ANCHORED_FORMATS = ("anchored", "salmon", "next", "triplettools")


class _Layout(NamedTuple):
    """`formats` are the values of --answer_format that do not contradict it."""

    needed: Sequence[str]
    optional: Sequence[str] = ()
    formats: Sequence[str] = _ANCHORED_FORMATS


# A file's layout is the first whose roles are all there, and which has a use for each role that was named.
_LAYOUTS = {
    "study": _Layout(("kind", "marked", "numbers", "excluded", "a", "b", "c"), formats=[]),
    "anchored": _Layout(("anchor", "near", "far"), ("left", "right", "votes_near", "votes_far", *NAME_ROLES)),
    "nearer": _Layout(("anchor", "left", "right", "near"), NAME_ROLES),
    "odd_among": _Layout(("a", "b", "c", "odd"), formats=["odd_position"]),
    "odd_position": _Layout(("a", "b", "c", "position"), formats=["odd_position", "things"]),
    "odd": _Layout(("a", "b", "odd")),
    "jspsych": _Layout(("stimulus", "choices", "response"), ["category"], ["jspsych"]),
    "ranked": _Layout(("anchor", "ref1", "n_select"), ["n_reference"]),
    "nearer_position": _Layout(("anchor", "left", "right", "position")),
}


class _Export(NamedTuple):
    """A tool's header is known by the titles of `roles` and by its `marks`."""

    roles: dict[str, str]
    marks: Sequence[str]
    first_number: int | None = None


def _names(titles: str) -> dict[str, str]:
    return dict(zip(NAME_ROLES, titles.split(), strict=True))


_EXPORTS = {
    "hke": _Export({role: role for role in ("kind", "marked", "numbers", "excluded")}, ["state"], 0),
    "Salmon": _Export(_names("headfilename leftfilename rightfilename winnerfilename"), ["head"]),
    "tripletTools": _Export(_names("center left right answer"), ["head", "winner", "loser"]),
    "NEXT": _Export(_names("centerdescription leftdescription rightdescription winnerdescription"), []),
    "THINGS": _Export(
        {"a": "image1", "b": "image2", "c": "image3", "position": "choice"}, ["rt", "subjectid"], 1
    ),
}


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title).lower()


def _position(row: Sequence[str], titles: Sequence[str]) -> int | None:
    """Of a column that the user named. Letter case and punctuation matter only where they decide."""
    for spelling in (str, _plain):
        cells = list(map(spelling, row))
        for title in map(spelling, titles):
            if title and title in cells:
                return cells.index(title)
    return None


class Header(NamedTuple):
    """A row's cells, and the position of each role's column."""

    row: Sequence[str]
    layout: str
    columns: dict[str, int]
    first_number: int | None

    @classmethod
    def of(cls, row: Sequence[str], named: Titles) -> Self | None:
        """None if the row is no header. A column has one role: the user's, a tool's, or its title's."""
        found = {role: _position(row, titles) for role, titles in named.items()}
        if any(position is None and all(named[role]) for role, position in found.items()):
            return None
        columns = {role: position for role, position in found.items() if position is not None}
        given = columns.keys() - {*_ALWAYS_OPTIONAL}
        free = ["" if position in columns.values() else _plain(cell) for position, cell in enumerate(row)]
        first_number = None
        for roles, marks, first in _EXPORTS.values():
            if {*roles.values(), *marks} <= {*free} and not named.keys() & roles.keys():
                columns |= {role: free.index(title) for role, title in roles.items()}
                free, first_number = ["" if title in roles.values() else title for title in free], first
        for role, titles in ANSWER_TITLES.items():
            if role not in (*named, *columns) and (usual := [title for title in titles if title in free]):
                columns[role] = free.index(usual[0])
        for name, (needed, optional, _) in _LAYOUTS.items():
            if {*needed} <= columns.keys() and given <= {*needed, *optional}:
                used = {
                    role: columns[role] for role in (*needed, *optional, *_ALWAYS_OPTIONAL) if role in columns
                }
                if name == "ranked":
                    used |= _further_references(row, used["ref1"])
                    # PsiZ knows people only by their sittings.
                    if "session" in free and "participant" not in named:
                        used.setdefault("participant", free.index("session"))
                return cls(row, name, used, first_number)
        return None

    def reading(self, path: Path, answer_format: str, named: Titles) -> Reading:
        if answer_format not in ("auto", *self._formats()):
            raise InputError(
                f"The header of {path} contradicts --answer_format={answer_format}; leave it out."
            )
        titles = {role: self.row[position] for role, position in self.columns.items()}
        for role in _LAYOUTS[self.layout].needed:
            spelling = str if role in named else _plain
            if list(map(spelling, self.row)).count(spelling(titles[role])) > 1:
                raise InputError(f"{path} has two columns headed '{titles[role]}'; rename one.")
        ignored = [title for at, title in enumerate(self.row) if title and at not in self.columns.values()]
        layout = "odd_position" if answer_format == "odd_position" else self.layout
        return Reading(path, layout, titles, ignored, self.first_number)

    def _formats(self) -> Sequence[str]:
        if self.layout != "odd":
            return _LAYOUTS[self.layout].formats
        rank = sum(self.columns["odd"] > self.columns[role] for role in "ab")
        return [["odd_first"], [], ["odd_last", "things"]][rank]


def _further_references(row: Sequence[str], first: int) -> dict[str, int]:
    """The columns whose titles count on from the first one's, as ref2 and ref3 do from ref1."""
    if (parts := re.fullmatch(r"(.*?)(\d{1,4})(\D*)", row[first])) is None:
        return {}
    titles = (f"{parts[1]}{int(parts[2]) + step:0{len(parts[2])}}{parts[3]}" for step in itertools.count(1))
    positions = itertools.takewhile(lambda at: at is not None, (_position(row, [title]) for title in titles))
    return {f"ref{rank}": at for rank, at in enumerate(positions, 2) if at is not None}


def no_header(path: Path, likeliest: Sequence[str], named: Titles) -> InputError:
    for role, titles in named.items():
        if all(titles) and _position(likeliest, titles) is None:
            return no_column(path, role, titles, likeliest)
    if named:
        sets = "; ".join(",".join(layout.needed) for layout in _LAYOUTS.values())
        return InputError(
            f"The roles in --columns make no question of {path}; name one of these sets: {sets}."
            f" Its columns are {listed(likeliest)}."
        )
    return InputError(
        f"{path} has no header that says what its columns mean, only {listed(likeliest)}. Name their"
        " roles, as in --columns=a=TITLE,b=TITLE,c=TITLE,odd=TITLE or anchor=TITLE,near=TITLE,far=TITLE;"
        f" for a file with no header give --answer_format, one of {', '.join(HEADERLESS_FORMATS)}."
    )
