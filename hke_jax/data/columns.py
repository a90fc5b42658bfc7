"""The roles that a table's columns can have, their usual titles, and the titles that a user names."""

import re
from collections.abc import Collection, Iterable, Sequence

from hke_jax.errors import InputError

# Each role's titles, the best first.
Titles = dict[str, tuple[str, ...]]

NAME_TITLES = ("name", "filename", "file", "path", "id")
TEXT_TITLES = ("text", "texts", "sentence", "phrase", "description", "word", "title", "item")
LABEL_TITLES = ("label", "labels", "class", "class_name", "category")
PICTURE_TITLES = tuple(
    stem + ending
    for stem in ("image", "picture", "photo", "img", "audio", "video", "file", "")
    for ending in ("", "_path", "path", "_name", "name", "_file")
    if stem or ending == "path"
)
FEATURE_TITLES = ("features", "embedding", "embeddings", "vector")
ITEM_ROLES = ("text", "picture", "features", "name")
LABEL_ROLES = ("item", "label", "member")
# These are matched without spaces or punctuation.
ANSWER_TITLES: Titles = {
    role: tuple(words.split())
    for role, words in {
        "a": "a item1 object1 first pos1 p1",
        "b": "b item2 object2 second pos2 p2",
        "c": "c item3 object3 third pos3 p3",
        "odd": "odd oddoneout odditem oddone oddball",
        "position": "oddposition position",
        "anchor": "anchor head center centre reference target query",
        "left": "left option1",
        "right": "right option2",
        "near": "near winner positive nearer closer answer chosen choice",
        "far": "far loser negative farther further",
        "ref1": "ref1 reference1",
        "n_select": "nselect",
        "n_reference": "nreference",
        "stimulus": "stimulus",
        "choices": "choices",
        "response": "response",
        "category": "trialcategory",
        "votes_near": "votesnear",
        "votes_far": "votesfar",
        "source": "source",
        "participant": "participant participantid puid workerid worker subject subjectid person rater"
        " annotator prolificpid prolificid",
    }.items()
}
_ROLES = (*ANSWER_TITLES, "choice", *ITEM_ROLES, *LABEL_ROLES)
_MOST_LISTED = 40


class NoColumnError(InputError):
    """A table lacks a column that was named for a role."""


def named_titles(columns: str, roles: Collection[str] = _ROLES) -> Titles:
    """The titles that `role=title,role=title` gives to these roles.

    A role may have several, for several files. An empty title says that no column has the role.
    """
    named: Titles = {}
    # A title may hold commas, so only one before the next role divides.
    for pair in filter(str.strip, re.split(r",(?=\s*\w+\s*=)", columns)):
        role, equals, title = (part.strip() for part in pair.partition("="))
        if not equals or (role := role.lower()) not in _ROLES:
            raise InputError(
                f"Cannot read {pair!r} in --columns; write role=title, with roles among {', '.join(_ROLES)}."
            )
        named[role] = (*named.get(role, ()), title)
    if "choice" in named:
        named.setdefault("odd" if named.keys() & {"a", "b", "c"} else "near", named.pop("choice"))
    return {role: titles for role, titles in named.items() if role in roles}


def listed(titles: Iterable[str]) -> str:
    shown = [repr(title[:60]) for title in titles if title]
    more = f" and {len(shown) - _MOST_LISTED:,} more" if len(shown) > _MOST_LISTED else ""
    return ", ".join(shown[:_MOST_LISTED]) + more if shown else "none"


def no_column(source: object, role: str, titles: Sequence[str], header: Sequence[str]) -> NoColumnError:
    return NoColumnError(
        f"{source} has no column {listed(titles)} for the role {role}; correct --columns."
        f" Its columns are {listed(header)}."
    )
