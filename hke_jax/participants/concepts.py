"""A participant's tree of classes, from JSON.

An object names groups, a list holds siblings, and a string is a class.
"""

import json
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hke_jax.config import shipped_files
from hke_jax.errors import InputError
from hke_jax.hierarchy.tree import Tree

Concepts = dict[str, Any] | list[Any] | str | os.PathLike[str]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two sibling groups are named '{name}'")
    return dict(pairs)


def _read(source: str | os.PathLike[str]) -> Any:
    shipped = shipped_files("participants", ".json")
    path = Path(source).expanduser()
    if not path.is_file():
        if str(source) not in shipped:
            raise InputError(
                f"There is no participant '{source}'; give a JSON file, or one of {', '.join(shipped)}."
            )
        path = shipped[str(source)]
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read the participant's tree in {path}: {error}. Mend its JSON.") from error


def concept_tree(concepts: Concepts, classes: Sequence[Any] | np.ndarray) -> tuple[Tree, list[str]]:
    """The tree over items of these classes, and a name for each node. Classes with no items drop out."""
    parent, names = [-1], [""]
    leaf_of_class: dict[str, int] = {}

    def add_node(above: int, name: str) -> int:
        parent.append(above)
        names.append(name)
        return len(parent) - 1

    def add_children(node: int, content: Any) -> None:
        if isinstance(content, dict):
            for name, group in content.items():
                add_children(add_node(node, name), group)
        elif isinstance(content, list):
            for sibling in content:
                add_children(add_node(node, "") if isinstance(sibling, list) else node, sibling)
        elif isinstance(content, str | int | float) and not isinstance(content, bool):
            if spelling(content) in leaf_of_class:
                raise InputError(f"The class '{content}' stands twice in the participant's tree; keep one.")
            leaf_of_class[spelling(content)] = add_node(node, str(content))
        else:
            raise InputError(f"The participant's tree holds {content!r}; use objects, lists and class names.")

    add_children(0, _read(concepts) if isinstance(concepts, str | os.PathLike) else concepts)
    distinct, class_of_item = np.unique(classes, return_inverse=True)
    leaves = np.array([_leaf(spelling(name), leaf_of_class) for name in distinct], int)
    missing = [f"'{name}'" for name in distinct[leaves < 0]]
    if missing:
        raise InputError(
            f"The participant's tree lacks the items' classes {', '.join(missing[:10])}; add them, or check"
            " that the tree and the labels belong together."
        )
    tree = Tree.of(parent, leaves[class_of_item])
    return tree.compact(), [name for name, needless in zip(names, tree.needless, strict=True) if not needless]


def spelling(name: object) -> str:
    whole = int(name) if isinstance(name, float) and name.is_integer() else name
    return unicodedata.normalize("NFC", str(whole).strip())


def _leaf(name: str, leaf_of_class: dict[str, int]) -> int:
    """Letter case counts only where it tells classes apart; -1 if no one class has the name."""
    if name in leaf_of_class:
        return leaf_of_class[name]
    alike = [leaf for other, leaf in leaf_of_class.items() if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else -1
