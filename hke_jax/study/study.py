"""`Study`: ask, tell, and read what was learned."""

import dataclasses
import logging
import numbers
import os
import threading
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from hke_jax.config import Config, ConfigLike, load_config
from hke_jax.data.answers import Kind, Triplets, checked_choices, checked_questions, is_anchored
from hke_jax.data.screens import KINDS, Screen, checked_kinds, checked_positions, checked_screens
from hke_jax.data.transcript import Transcript
from hke_jax.errors import InputError
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.database import Database
from hke_jax.storage.lessons import Lesson
from hke_jax.storage.log import Log
from hke_jax.storage.rows import EVERYONE, Source
from hke_jax.storage.snapshots import write_snapshot
from hke_jax.strategies.base import Placement, Status, Strategy
from hke_jax.strategies.registry import make_strategy
from hke_jax.study.asking import Asking
from hke_jax.study.catalogue import Catalogue
from hke_jax.study.curated import CuratedTree
from hke_jax.study.curation import Curation, checked_index
from hke_jax.study.learner import Learner
from hke_jax.study.model import Model

Participant = str | int | None

_MOST_QUESTIONS_AT_ONCE = 1_000_000


class Study:
    """Items, the answers about them, and the model that learns from those, kept in one folder.

    Without `participant`, a method speaks of everyone together. Threads may share a study, and `tell`
    never waits for learning. `database`, `log`, `catalogue`, `curation`, `model` and `curated` serve the
    front ends, and are not public.
    """

    def __init__(
        self, workdir: Path, items: Any, encoder: nn.Module | None, strategy: Strategy | None
    ) -> None:
        """Use `Study.create` or `Study.open`."""
        self.workdir = workdir
        self.database = Database.open(workdir)
        self.config = Config().replace(**self.database.setting("config"))
        self.seed: int = self.database.setting("seed")
        self.log = Log(self.database)
        self.catalogue = Catalogue.open(self.database, self.config, workdir, items)
        self.curation = Curation(self.database, len(self.catalogue))
        self._encoder, self._strategy = encoder, strategy
        self._learning = threading.RLock()
        self._learner: Learner | None = None
        self._learn_key, ask_key = jax.random.split(jax.random.key(self.seed))
        self._asking = Asking(self.database, self.log, ask_key)

    @classmethod
    def create(
        cls,
        workdir: str | os.PathLike[str],
        items: Any,
        config: ConfigLike = "default",
        seed: int = 0,
        *,
        features: Any = None,
        encoder: nn.Module | None = None,
        strategy: Strategy | None = None,
    ) -> Self:
        """Starts a study in a folder that holds none.

        Args:
            workdir: the study's folder.
            items: a path, images `[N, H, W, C]`, features `[N, F]`, or a count for items with no features.
            config: a shipped name, a file, a `Config` or a mapping of settings.
            seed: fixes every random choice.
            features: features `[N, F]`, or their `.npy` file, for items that are also shown.
            encoder: your own Flax module, from a batch of items to `[batch, dimension]`.
            strategy: your own way to ask and learn.
        """
        folder, config = Path(workdir).expanduser().absolute(), load_config(config)
        if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
            raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
        if strategy is None:
            make_strategy(config, encoder)  # Refuses an unknown name before anything is written.
        own_parts = [
            name for name, part in (("encoder", encoder), ("strategy", strategy)) if part is not None
        ]
        with Database.create(folder) as database, database.transaction():
            database.store_setting("identity", uuid.uuid4().hex)
            database.store_setting("config", dataclasses.asdict(config))
            database.store_setting("seed", int(seed))
            database.store_setting("own_parts", own_parts)
            Catalogue.create(database, items, features, config, folder)
        return cls(folder, None, encoder, strategy)

    @classmethod
    def open(
        cls,
        workdir: str | os.PathLike[str],
        *,
        items: Any = None,
        encoder: nn.Module | None = None,
        strategy: Strategy | None = None,
    ) -> Self:
        """Opens a study. Give its own `encoder` or `strategy` again, and `items` if they have moved."""
        return cls(Path(workdir).expanduser().absolute(), items, encoder, strategy)

    def close(self) -> None:
        """Checkpoints the models, so that the study opens faster. Answers are safe without it."""
        self.catalogue.close()
        with self._learning:
            if self._learner is not None:
                self._learner.save()
            self.database.close()

    def snapshot(self, folder: str | os.PathLike[str]) -> None:
        """Copies all that cannot be computed again to `folder`, which is then a study's folder too.

        It replaces an earlier snapshot, but never another study, or answers that this one lacks.
        """
        write_snapshot(self.database, Path(folder).expanduser())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def item_names(self) -> list[str]:
        return list(self.catalogue.items.names)

    def ask(
        self,
        count: int,
        participant: Participant = None,
        kind: Kind = "odd_one_out",
        *,
        pool: ArrayLike | None = None,
    ) -> Triplets:
        """`count` questions that were not asked before, `[count, 3]`; fewer only when none are left.

        Questions that were still unanswered when the study was last closed come first. With `pool`, a
        list of questions, only those are asked.
        """
        count, name = _checked_count(count), _name(participant)
        rows = None if pool is None else checked_questions(pool, len(self.catalogue))
        is_anchored(kind)  # Refuses a wrong kind before any learning.
        with self._learning:
            model = self.model(name)
            return self._asking.questions(model, count, name, kind, self._askable(model), rows)

    def tell(
        self,
        questions: ArrayLike,
        odd: ArrayLike,
        participant: Participant = None,
        kind: Kind = "odd_one_out",
        *,
        source: Source = "person",
    ) -> None:
        """Records answers to any questions. All are on disk when it returns, or none is.

        `odd` is the position of the odd item or, for anchored questions, of the nearer item (1 or 2).
        `source` is "person", "simulated" or "imported".
        """
        anchored, name = is_anchored(kind), _name(participant)
        rows = checked_questions(questions, len(self.catalogue))
        choices = checked_choices(odd, len(rows), anchored)
        self._asking.record_answers(rows, choices, name, kind, _checked_source(source))

    def answers(self, participant: Participant = None, kind: Kind = "odd_one_out") -> Triplets:
        """Rows of `a, b, odd`, or of `anchor, near, far`, oldest first.

        A triplet screen with one position marked is among the first kind.
        """
        answers = self.log.transcript(_name(participant)).triplets()
        return answers.triplets[answers.anchored == is_anchored(kind)]

    def ask_screens(
        self,
        count: int,
        participant: Participant = None,
        kinds: str | Iterable[str] = tuple(KINDS),
        within: int | None = None,
    ) -> list[Screen]:
        """`count` screens of these `kinds` that were not asked before; fewer only when none are left.

        Screens that were still unanswered when the study was last closed come first. With `within`, a node
        of `tree(participant)`, they show only its items.
        """
        count, name, kinds = _checked_count(count), _name(participant), checked_kinds(kinds)
        with self._learning:
            model = self.model(name)
            askable = self._askable(model)

            def tree() -> Tree:
                return self.curation.apply(name, model).confirmed.tree

            if within is not None:
                members = tree().items_under(checked_index(within, len(tree().parent), "node"))
                askable &= np.isin(np.arange(len(askable)), members)
            return self._asking.screens(model, count, name, kinds, askable, tree)

    def tell_screens(
        self,
        screens: Iterable[Screen],
        odd: Iterable[Iterable[int]],
        participant: Participant = None,
        *,
        source: Source = "person",
    ) -> None:
        """Records answers to any screens. All are on disk when it returns, or none is.

        `odd[i]` holds the positions on screen `i` that do not belong. `source` is as for `tell`.
        """
        screens = checked_screens(screens, len(self.catalogue))
        positions = checked_positions(screens, odd)
        self._asking.record_screens(screens, positions, _name(participant), _checked_source(source))

    def screen_answers(self, participant: Participant = None) -> tuple[list[Screen], list[list[int]]]:
        """The screens that were answered, oldest first, and their answers, as `tell_screens` takes them."""
        return self.log.transcript(_name(participant)).screens.listed()

    def tree(self, participant: Participant = None, suggestions: bool = False) -> Tree:
        """The tree of concepts; with `suggestions`, also the finer groups that only the features propose."""
        return self.curated(participant, suggestions).tree

    def embed(self, new_items: Any = None, participant: Participant = None) -> Float[np.ndarray, "items dim"]:
        """The embedding of the study's items, or of unseen ones."""
        model = self.model(_name(participant))
        if new_items is None:
            return model.embeddings.copy()
        return model.embed(self.catalogue.encode(new_items, pixels=self._encoder is not None)[1])

    def place(self, new_items: Any, participant: Participant = None) -> Placement:
        """For each unseen item, its node in `tree()` and the probability that it belongs there."""
        _, inputs = self.catalogue.encode(new_items, pixels=self._encoder is not None)
        return self.curated(participant).place(inputs)

    def predict(
        self, questions: ArrayLike, participant: Participant = None, kind: Kind = "odd_one_out"
    ) -> Float[np.ndarray, "rows 3"]:
        """Each position's probability of being chosen; an anchor's is zero.

        A participant's predictions also draw on other people's answers, as far as those foretell their own.
        """
        rows, anchored = checked_questions(questions, len(self.catalogue)), is_anchored(kind)
        model = self.model(name := _name(participant))
        if name != EVERYONE:
            told = self.log.transcript(EVERYONE)
            is_other = np.array([each != name for each in told.names], bool)[told.participant]
            model = model.among(told.where(is_other), lambda: self.model(EVERYONE).state)
        return model.predict(rows, anchored)

    def status(self, participant: Participant = None) -> Status:
        """The estimated lapse rate, and whether the tree has settled."""
        return self.model(_name(participant)).status

    def name_node(
        self, node: int, name: str, participant: Participant = None, suggestions: bool = False
    ) -> None:
        """Names a node of `tree(participant, suggestions)`; an empty name removes it.

        The name follows the node's items as the model learns. A suggested node becomes a real one.
        """
        self.curation.name(self.curated(participant, suggestions), node, name)

    def node_names(self, participant: Participant = None, suggestions: bool = False) -> dict[int, str]:
        """Names by node of `tree(participant, suggestions)`. Warns of any whose items are now scattered."""
        return self._named(participant, suggestions).node_names

    def labels(self, participant: Participant = None) -> list[tuple[str, ...]]:
        """Each item's names from the root down; none for an item that is left out."""
        return self._named(participant).labels()

    def move_item(self, item: int, node: int, participant: Participant = None) -> None:
        """Puts an item in a node of `tree(participant)`, for good. Nodes may be numbered anew."""
        self.curation.move_items(self.curated(participant), [item], node)

    def move_node(self, node: int, parent: int, participant: Participant = None) -> None:
        """Puts a node of `tree(participant)` under another, for good. Nodes may be numbered anew."""
        self.curation.move_node(self.curated(participant), node, parent)

    def leave_out(self, item: int) -> None:
        """Nobody is asked about the item again. It stands at the root of every tree, and has no label."""
        self.curation.leave_out([item])

    def bring_back(self, item: int) -> None:
        """Takes back `leave_out`."""
        self.curation.bring_back([item])

    def left_out(self) -> list[int]:
        """The items that are left out."""
        return np.flatnonzero(self.curation.left_out()).tolist()

    def curated(self, participant: Participant = None, suggestions: bool = False) -> CuratedTree:
        curated = self.curation.apply(_name(participant), self.model(_name(participant)))
        return curated if suggestions else curated.confirmed

    def _named(self, participant: Participant, suggestions: bool = False) -> CuratedTree:
        curated = self.curated(participant, suggestions)
        if scattered := [repr(name.text) for name in curated.names if name.node is None]:
            logging.getLogger("hke_jax").warning(
                "The items named %s no longer form a node; give the name again, to the node it fits.",
                ", ".join(scattered),
            )
        return curated

    def _askable(self, model: Model) -> Bool[np.ndarray, " items"]:
        return self.catalogue.present & model.known & ~self.curation.left_out()

    def model(self, name: str, wait: bool = True) -> Model:
        """Learns from all that is new. Without `wait`, it knows only the items encoded so far."""
        with self._learning:
            rows, inputs = self.catalogue.inputs(wait, pixels=self._encoder is not None)
            if self._learner is None or self._learner.inputs is not inputs:
                self._learner = Learner(
                    self._chosen_strategy(),
                    self.config,
                    self._learn_key,
                    inputs,
                    self.catalogue.row_of_item(rows),
                    self.database,
                    self._answers_at,
                    self.workdir / "checkpoints",
                )
            last_answer, last_screen_answer = self.log.last_answers(name)
            latest = Lesson(last_answer, self.curation.edits.last_move(name), last_screen_answer)
            return self._learner.model(name, latest)

    def _answers_at(self, name: str, lesson: Lesson) -> Transcript:
        return self.log.transcript(name, lesson).with_corrections(
            self.curation.implied(name, lesson.last_edit)
        )

    def _chosen_strategy(self) -> Strategy:
        for name, part in (("encoder", self._encoder), ("strategy", self._strategy)):
            if part is None and name in self.database.setting("own_parts"):
                raise InputError(
                    f"This study has its own {name}; open it with Study.open(workdir, {name}=...)."
                )
        return self._strategy or make_strategy(self.config, self._encoder)


def _name(participant: Participant) -> str:
    return EVERYONE if participant is None else str(participant)


def _checked_count(count: int) -> int:
    if not isinstance(count, numbers.Integral) or not 1 <= count <= _MOST_QUESTIONS_AT_ONCE:
        raise InputError(
            f"`count` must be a whole number from 1 to {_MOST_QUESTIONS_AT_ONCE:,}, not {count!r}."
        )
    return int(count)


def _checked_source(source: Source) -> Source:
    if source not in ("person", "simulated", "imported"):
        raise InputError(f"`source` must be 'person', 'simulated' or 'imported', not {source!r}.")
    return source
