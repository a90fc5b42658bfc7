"""Generated messages about many concepts, and a page that shows their true tree."""

import dataclasses
import socket
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.screens import Size, generated
from hke_jax import Screen, Study
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.strategy import Strategy
from hke_jax.ui.server.app import create_app
from hke_jax.ui.server.serving import make_server
from hke_jax.ui.service import Service

_COMMON_WORDS, _CHECKS = 2000, 3000


class Messages(NamedTuple):
    texts: list[str]
    features: np.ndarray
    classes: np.ndarray


def messages(count: int, concepts: int) -> Messages:
    """Each has a word of its concept's own, ten common words, and its number."""
    features, classes = generated(Size(count, concepts, 0), rng := np.random.default_rng(1))
    words = ["".join(word) for word in rng.choice(list("abdeiklmnoprstu"), (concepts + _COMMON_WORDS, 7))]
    chosen = np.c_[classes, concepts + rng.integers(_COMMON_WORDS, size=(count, 10))]
    texts = [" ".join([*(words[each] for each in row), str(item)]) for item, row in enumerate(chosen)]
    return Messages(texts, features, classes)


def serve_true_tree(folder: Path, corpus: Messages, listener: socket.socket, token: str) -> None:
    """Half the groups have names, and a day's checks follow. Nothing learns: the time is all the page's."""
    rng, count = np.random.default_rng(0), len(corpus.texts)
    groups = [np.flatnonzero(corpus.classes == each) for each in np.unique(corpus.classes)]
    tree = dataclasses.replace(Tree.from_groups(count, groups), confidence=rng.beta(9, 1, count))
    strategy = Strategy(
        init=lambda key, items: np.zeros(1),
        update=lambda key, state, evidence: state,
        propose=lambda key, state, evidence, request: np.zeros((0, 3), int),
        tree=lambda state, evidence: tree,
        embed=lambda state, evidence, new: corpus.features,
    )
    study = Study.create(folder / "study", corpus.texts, features=corpus.features, strategy=strategy)
    seen, editor = study.curated(), study.editor()
    for node in range(1, len(groups) + 1, 2):
        editor.name(seen, node, f"group {node}")
    large = [group for group in groups if len(group) > 1]
    checks = [
        Screen("check", rng.permutation(large[n])[:9], 1) for n in rng.integers(len(large), size=_CHECKS)
    ]
    study.tell_screens(checks, [[]] * _CHECKS, source="simulated")
    make_server(create_app(Service(study, "screens"), token), listener).run()
