"""Names and labels, and their limits for every front end.

A label is the names on the way from the root down, and holds for all below a node.
"""

import reprlib
from collections.abc import Mapping

import numpy as np

from hke_jax.errors import InputError
from hke_jax.hierarchy.tree import Tree

Label = tuple[str, ...]

MAX_NAME_LENGTH = 200
MAX_DEPTH = 50


def node_labels(tree: Tree, names: Mapping[int, str]) -> list[Label]:
    """For each node, the names on the way from the root down to it."""
    paths: list[Label] = []
    for node, parent in enumerate(tree.parent):
        above = paths[parent] if node else ()
        paths.append((*above, names[node]) if node in names else above)
    return paths


def checked_name(text: object) -> str:
    """One line of text, without stray spaces."""
    if not isinstance(text, str) or len(text) > MAX_NAME_LENGTH:
        raise InputError(f"A name must be text of at most {MAX_NAME_LENGTH} characters; shorten it.")
    return " ".join(text.encode(errors="replace").decode().replace("\0", "").split())


def is_text(name: str) -> bool:
    """False for a name with bytes that are not UTF-8, which no page or table could hold."""
    return name.encode(errors="replace").decode() == name


def check_participant(name: str) -> None:
    """It is kept as it is given, since tidying it could make one person of two."""
    if len(name) > MAX_NAME_LENGTH or "\0" in name or not is_text(name):
        raise InputError(
            f"A person's name must be valid text of at most {MAX_NAME_LENGTH} characters,"
            f" not {reprlib.repr(name)}; give another."
        )


def check_depth(names: int) -> None:
    if names > MAX_DEPTH:
        raise InputError(f"A label has at most {MAX_DEPTH} names, not {names:,}; shorten it.")


def checked_label(label: object) -> Label:
    """A lone text is one name."""
    names = [label] if isinstance(label, str) else label
    if isinstance(names, list | tuple | np.ndarray) and all(isinstance(name, str) for name in names):
        check_depth(len(names))
        path = tuple(map(checked_name, names))
        if path and all(path):
            return path
    raise InputError(
        "A label must be names from the root down, none of them empty, such as ('animal', 'bird'),"
        f" not {reprlib.repr(label)}."
    )
