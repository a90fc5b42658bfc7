"""`Study`: ask, tell, and read what was learned."""

import contextlib
import dataclasses
import logging
import numbers
import os
import re
import threading
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, get_args

import flax.linen as nn
import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from hke_jax.config import Config, ConfigLike, load_config
from hke_jax.data.files import digest
from hke_jax.data.inputs import Inputs
from hke_jax.data.items import Items
from hke_jax.data.known import must_be_read, read_known, taxonomy_labels
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import check_participant
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.lapses import personal_lapses
from hke_jax.models.registry import identity_of, make_strategy
from hke_jax.models.strategy import Placement, Status, Strategy
from hke_jax.screens.answers import (
    ForcedKind,
    Triplets,
    checked_choices,
    checked_questions,
    forced_kind,
    is_anchored,
)
from hke_jax.screens.checking import checked_answers, checked_kinds, checked_screens
from hke_jax.screens.kind import KINDS
from hke_jax.screens.screen import Screen
from hke_jax.screens.transcript import Source
from hke_jax.storage import renaming
from hke_jax.storage.checkpoints import Checkpoints
from hke_jax.storage.database import Database
from hke_jax.storage.items import read_source
from hke_jax.storage.ledger import Ledger
from hke_jax.storage.log import Log
from hke_jax.storage.names import person_meant
from hke_jax.storage.records import EVERYONE, Reply
from hke_jax.storage.snapshots import write_snapshot
from hke_jax.study.arguments import checked_index, checked_person
from hke_jax.study.catalogue import Catalogue
from hke_jax.study.curation.audit import Accuracy, Audits
from hke_jax.study.curation.conflicts import Conflict, conflicts
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.curation import Curation
from hke_jax.study.curation.editor import Editor
from hke_jax.study.curation.history import Entry, history
from hke_jax.study.curation.shown_trees import ShownTrees
from hke_jax.study.importing import import_known
from hke_jax.study.learning.adapter import Adapter
from hke_jax.study.learning.evidence_feed import EvidenceFeed
from hke_jax.study.learning.learner import Learner
from hke_jax.study.learning.model import Model
from hke_jax.study.learning.scope import Scope
from hke_jax.study.people.reliability import Reliability
from hke_jax.study.reencoding import reencode, with_encoding
from hke_jax.study.rescan import Watch
from hke_jax.study.scheduler.order import Topic
from hke_jax.study.scheduler.scheduler import Scheduler
from hke_jax.user_code import names_code

Participant = str | int | None

_MOST_QUESTIONS_AT_ONCE = 1_000_000
_OF_EVERY_TREE = ("leave_out", "withdraw")
# A caller who names no kinds may not know how to answer a sort.
DEFAULT_KINDS = ("triplet", "check")


class Study:
    """Items, the answers about them, and the model that learns from those, kept in one folder.

    Without `participant`, a method speaks of everyone together. Threads may share a study, `tell` never waits
    for learning, and no read changes anything.

    A method that edits the tree makes a statement, which holds whatever the model learns. It returns the
    statement's number, or None if all was so already; its `author` is by default the participant.

    The attributes other than `workdir`, `config` and `seed` serve the front ends, as do the methods from
    `curated` on, and are not public.
    """

    def __init__(
        self,
        workdir: Path,
        items: Any,
        encoder: nn.Module | None,
        strategy: Strategy | str | None,
        catalogue: Catalogue | None = None,
        trusted: Collection[str | None] = (),
        encoding: Mapping[str, Any] | None = None,
    ) -> None:
        """Use `Study.create` or `Study.open`."""
        self.workdir = workdir
        self.database = Database.open(workdir)
        self.config = Config.from_stored(self.database.setting("config"))
        self.seed: int = self.database.setting("seed")
        self.ledger, self.log = Ledger(self.database), Log(self.database)
        self.catalogue = catalogue or Catalogue.open(self.database, self.config, workdir, items).trusting(
            trusted
        )
        if encoding:
            reencode(self.database, self.catalogue, encoding)
            self.config = self.catalogue.config
        identity, checkpoints = self.database.setting("identity"), workdir / "checkpoints"
        shown = ShownTrees(self.database, Checkpoints(checkpoints, identity))
        self._encoder, self._strategy = encoder, strategy
        self.curation = Curation(
            self.database,
            self.log,
            shown,
            lambda: self.catalogue.present,
            self._weights,
            self._way_of_learning(),
        )
        feed = EvidenceFeed(self.log, self.curation, lambda texts: self.catalogue.text_features(texts))
        self.learner = Learner(
            self.strategy,
            self.seed,
            self.scope,
            feed,
            checkpoints,
            self._recipe,
            lambda: self.catalogue.spec,
            self.config.working_set,
        )
        self.adapter = Adapter(
            self.seed, self.learner, self.curation, lambda: self.catalogue, lambda: self.config
        )
        self.audits = Audits(self.database, self.log)
        self.scheduler = Scheduler(
            self.seed, self.ledger, self.log, self.learner, self.curation, self.audits, lambda: self.catalogue
        )
        self._reliability = Reliability(
            self.seed, self.config.lapse, self.log, self.model, lambda: self.curation.stated(EVERYONE).groups
        )
        self._watch = Watch(read_source(self.database), self.catalogue.items.files)
        # The order of locks: this, the learner's, the curation's, then the catalogue's or the database's.
        self._asking = threading.RLock()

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
        strategy: Strategy | str | None = None,
    ) -> Self:
        """Starts a study in a folder that holds none.

        Args:
            workdir: the study's folder.
            items: a path, a table, texts, images `[N, H, W, C]`, features `[N, F]`, or a count.
            config: a shipped name, a file, a `Config` or a mapping of settings.
            seed: fixes every random choice.
            features: features `[N, F]`, or their `.npy` file, for items that are also shown.
            encoder: your own Flax module, from a batch of items to `[batch, dimension]`.
            strategy: your own way to ask and learn, or its name as "my_module:my_function".
        """
        folder, config = Path(workdir).expanduser().absolute(), load_config(config)
        if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
            raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
        if isinstance(strategy, str):
            config, strategy = config.replace(strategy=strategy), None
        if strategy is None:
            make_strategy(config, encoder)  # Refuses an unknown name before anything is written.
        own_parts = [
            name for name, part in (("encoder", encoder), ("strategy", strategy)) if part is not None
        ]
        with Database.create(folder) as database, database.transaction():
            database.store_setting("identity", uuid.uuid4().hex)
            database.store_setting("seed", int(seed))
            database.store_setting("own_parts", own_parts)
            catalogue = Catalogue.create(database, items, features, config, folder)
            catalogue.choose_backbone(config, config.functions())
            database.store_setting("config", dataclasses.asdict(catalogue.config))
        return cls(folder, None, encoder, strategy or config.strategy, catalogue)

    @classmethod
    def open(
        cls,
        workdir: str | os.PathLike[str],
        *,
        items: Any = None,
        encoder: nn.Module | None = None,
        strategy: Strategy | str | None = None,
        backbone: str | Collection[str] = (),
        config: Mapping[str, Any] | None = None,
    ) -> Self:
        """Opens a study. Give its own `encoder` or `strategy` again, and `items` if they have moved.

        Nothing in the folder makes it import code: a stored "my_module:my_function" must be given again too,
        as `strategy` or `backbone`. `config` changes for good how the items get their features, as in
        `{"text_backbone": NAME}`, and all that was said stays.
        """
        trusted = [backbone] if isinstance(backbone, str) else backbone
        return cls(Path(workdir).expanduser().absolute(), items, encoder, strategy, None, trusted, config)

    def close(self) -> None:
        """Checkpoints the model and its tree, so that the study opens faster. Answers are safe without it.

        It first learns the last answers, if that takes no more than a round.
        """
        try:
            # Whatever fails here is met again by the next read.
            with self._asking, contextlib.suppress(Exception):
                if self.learner.is_within_reach(EVERYONE) and self.log.last_answer(EVERYONE):
                    self.curation.current(EVERYONE, lambda: self.learner.current(EVERYONE, wait=False))
        finally:
            self._release()

    def snapshot(self, folder: str | os.PathLike[str]) -> None:
        """Copies all that cannot be computed again to `folder`, which is then a study's folder too.

        It has the same labels. It replaces an earlier snapshot, but never another study, or answers that this
        one lacks.
        """
        with contextlib.suppress(
            InputError
        ):  # A model that cannot learn must not keep answers from being saved.
            for name in {EVERYONE, *(each.participant for each in self.curation.statements.standing())}:
                if self.log.last_answer(name) or self.curation.standing(name):
                    self.curated(name)
        self.copy_to(folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if failure:
            self._release()
        else:
            self.close()

    @property
    def item_names(self) -> list[str]:
        return list(self.catalogue.items.names)

    def ask(
        self,
        count: int,
        participant: Participant = None,
        kind: ForcedKind = "odd_one_out",
        *,
        pool: ArrayLike | None = None,
    ) -> Triplets:
        """`count` questions that were not asked before, `[count, 3]`; fewer only when none are left.

        Questions that were still unanswered when the study was last closed come first. With `pool`, a
        list of questions, only those are asked.
        """
        rows = None if pool is None else checked_questions(pool, len(self.catalogue))
        screens = self._ask(self._answerer(participant), Topic((forced_kind(kind).name,)), count, pool=rows)
        return np.array([each.items for each in screens], int).reshape(-1, 3)

    def tell(
        self,
        questions: ArrayLike,
        odd: ArrayLike,
        participant: Participant = None,
        kind: ForcedKind = "odd_one_out",
        *,
        source: Source = "person",
    ) -> None:
        """Records answers to any questions. All are on disk when it returns, or none is.

        `odd` is the position of the odd item or, for anchored questions, of the nearer item (1 or 2).
        `source` is "person", "simulated", "imported" or, for a program's answers, "model".
        """
        forced, rows = forced_kind(kind), checked_questions(questions, len(self.catalogue))
        choices = checked_choices(odd, len(rows), is_anchored(kind)).tolist()
        self._tell(participant, forced.screens(rows), map(forced.marked, choices), source)

    def answers(self, participant: Participant = None, kind: ForcedKind = "odd_one_out") -> Triplets:
        """Rows of `a, b, odd`, or of `anchor, near, far`, oldest first.

        A triplet screen with one position marked is among the first kind.
        """
        answers = self.log.transcript(self._name(participant)).triplets()
        return answers.triplets[answers.anchored == is_anchored(kind)]

    def ask_screens(
        self,
        count: int,
        participant: Participant = None,
        kinds: str | Iterable[str] = DEFAULT_KINDS,
        within: int | None = None,
        audit: bool = False,
        *,
        together: bool = True,
    ) -> list[Screen]:
        """`count` screens of these `kinds` that were not asked before; fewer only when none are left.

        Screens that were still unanswered when the study was last closed come first. With `within`, a node
        of `tree(participant)`, they show only its items. With `audit`, they show items drawn at random,
        which `accuracy` scores: beside their leaf or, if `kinds` has "sort", under their labels. People share
        the work: the common model chooses, and no two get the same screen. Without `together`, or for someone
        who is excluded, the participant's own model does.
        """
        name, kinds = self._answerer(participant), checked_kinds(kinds)
        if audit and (within is not None or not {"check", "sort"} & set(kinds)):
            raise InputError(
                "An audit draws checks or sorts from all the items; leave out `within` and `kinds`."
            )
        with self._asking:
            # The node is one of the tree as it was read, before anything more is learned.
            branch = None if within is None else self._items_under(within, name)
            topic = Topic(kinds, branch, name if audit else None)
            return self._ask(name, topic, count, together=together and name not in self.excluded())

    def tell_screens(
        self,
        screens: Iterable[Screen],
        odd: Iterable[Any],
        participant: Participant = None,
        *,
        source: Source = "person",
    ) -> None:
        """Records answers to any screens. All are on disk when it returns, or none is.

        `odd[i]` is the answer to screen `i`: the positions that do not belong or, for a sort, each item's
        label or None. `source` is as for `tell`.
        """
        screens = checked_screens(screens, len(self.catalogue))
        self._tell(participant, screens, checked_answers(screens, odd), source)

    def screen_answers(
        self, participant: Participant = None, kinds: str | Iterable[str] | None = None
    ) -> tuple[list[Screen], list[Any]]:
        """The screens that were answered, oldest first, and their answers, as `tell_screens` takes them.

        Without `kinds`, they are of all but the forced ones, which `answers` gives.
        """
        kinds = (
            [name for name, kind in KINDS.items() if not kind.is_forced]
            if kinds is None
            else checked_kinds(kinds)
        )
        replies = self.ledger.replies(self._name(participant), kinds).values()
        given = [each for each in replies if each.answer is not None]
        return [each.screen for each in given], [each.answer for each in given]

    def tree(self, participant: Participant = None, suggestions: bool = False) -> Tree:
        """The tree of concepts; with `suggestions`, also the finer groups that only the features propose."""
        return self.curated(participant, suggestions).tree

    def embed(self, new_items: Any = None, participant: Participant = None) -> Float[np.ndarray, "items dim"]:
        """The embedding of the study's items, or of unseen ones."""
        if new_items is None:
            return self.model(self._name(participant)).embeddings.copy()
        curated = self.curated(participant)
        return curated.embed(self.encode(new_items, curated)[1])

    def place(self, new_items: Any, participant: Participant = None) -> Placement:
        """Each unseen item's leaf in `tree()`, or the root if it fits nothing, and how probable that is."""
        curated = self.curated(participant)
        return curated.place(self.encode(new_items, curated)[1])

    def adapt(self, participant: Participant = None) -> bool:
        """Trains the encoder on all that was said, and returns whether the result was kept.

        It is kept if it foretells held-out answers better than the untrained one. What people have said of
        an item stays as it is; what was inferred may change.
        """
        if is_kept := self.adapter.adapt(name := self._name(participant)):
            self.curation.shown.outdate(name)
            self.curated(name)
            self.curation.store_identities()
        return is_kept

    def predict(
        self, questions: ArrayLike, participant: Participant = None, kind: ForcedKind = "odd_one_out"
    ) -> Float[np.ndarray, "rows 3"]:
        """Each position's probability of being chosen; an anchor's is zero.

        A participant's predictions also draw on other people's answers, as far as those foretell their own.
        """
        rows, anchored = checked_questions(questions, len(self.catalogue)), is_anchored(kind)
        model = self.model(name := self._name(participant))
        if name != EVERYONE:
            told = self.log.counted(EVERYONE)
            model = model.among(told.where(~told.is_by([name])), lambda: self.model(EVERYONE).state)
        return model.predict(rows, anchored)

    def status(self, participant: Participant = None) -> Status:
        """The lapse rate and whether the tree has settled; also `accuracy`, `gain` and `reliability`."""
        if (name := self._name(participant)) == EVERYONE:
            status = self.model(name).status
            return status.having(reliability=1 - status.lapse_rate)
        reliability = self.reliabilities([name]).get(name, np.nan)
        # Among graded answers, only a person whose own model asks has a tree that may settle.
        if self._reliability.is_graded() and not self.learner.kept(name).has_evidence:
            return Status(1 - reliability, reliability=reliability)
        return self.model(name).status.having(reliability=reliability)

    def reliabilities(self, participants: Iterable[Participant] | None = None) -> dict[str, float]:
        """The `reliability` of each of these who has answered, by name; by default, of all."""
        return self._reliability.of(None if participants is None else set(map(self._name, participants)))

    def exclude(self, participant: str | int) -> None:
        """The common model learns again without this person. Their answers, and their own tree, stay."""
        self.log.people.set_excluded(self._known_person(participant), True)

    def include(self, participant: str | int) -> None:
        """Takes back `exclude`."""
        self.log.people.set_excluded(self._known_person(participant), False)

    def excluded(self) -> list[str]:
        """The people who are excluded."""
        return self.log.people.excluded()

    def rename_person(self, name: str | int, to: str) -> None:
        """All that is theirs follows. The former name leads to them, until it is given to someone else."""
        renaming.rename(self.database, str(name), checked_person(to))

    def merge_people(self, name: str | int, into: str | int) -> None:
        """Gives the second person all that is the first one's. If either was excluded, the whole is."""
        self.curation.store_identities()
        renaming.merge(self.database, str(name), str(into))

    def separate_person(self, name: str | int) -> None:
        """Takes back `merge_people(name, ...)`. Screens that came after it stay with the other person."""
        renaming.separate(self.database, str(name))

    def accuracy(self, participant: Participant = None) -> Accuracy:
        """By the latest audit, the percentage of items that are right; NaN once the labels have changed."""
        name = self._name(participant)
        return self.audits.latest(self.curated(name)).accuracy if self.audits.exists(name) else Accuracy()

    def node_names(self, participant: Participant = None, suggestions: bool = False) -> dict[int, str]:
        """Names by node of `tree(participant, suggestions)`."""
        return dict(self.curated(participant, suggestions).node_names)

    def labels(self, participant: Participant = None) -> list[tuple[str, ...]]:
        """Each item's names from the root down; none for an item that is left out. Warns of any conflict."""
        curated = self.curated(participant)
        if found := conflicts(curated, self.log):
            logging.getLogger("hke_jax").warning(
                "Later answers contradict %d of the statements, which still hold; see `conflicts()`.",
                len(found),
            )
        return curated.labels()

    def label_basis(self, participant: Participant = None) -> list[str]:
        """Whether each item's place was "stated", "checked", "model-labelled", "inferred" or "offered"."""
        return self.curated(participant).basis()

    def name_node(
        self,
        node: int,
        name: str,
        participant: Participant = None,
        suggestions: bool = False,
        *,
        author: Participant = None,
    ) -> int | None:
        """Names a node of `tree(participant, suggestions)`; an empty name removes it.

        The node then lives on, though the model may infer other items for it. A suggested node becomes real.
        """
        return self.editor(author, participant).name(self.curated(participant, suggestions), node, name)

    def set_labels(
        self,
        labels: Mapping[int, Sequence[str]] | Any,
        participant: Participant = None,
        *,
        taxonomy: Iterable[Sequence[str]] | Any = (),
        columns: str = "",
        author: Participant = None,
    ) -> int | None:
        """Gives items these names from the root down, for good, and makes the nodes.

        `taxonomy` holds further labels, whose nodes have no items yet. Either may be a file or a table, which
        is read as by `--known` and `--taxonomy`, with the roles in `columns`.
        """
        name, paths = self._name(participant), taxonomy_labels(taxonomy)
        if not must_be_read(labels):
            return self.editor(author, participant).label(name, labels, paths)
        known = read_known(self.catalogue.items, labels, paths or None, columns or self.config.columns)
        return import_known(self, known, name, author)[1]

    def move_item(
        self, item: int, node: int, participant: Participant = None, *, author: Participant = None
    ) -> int | None:
        """Puts an item in a node of `tree(participant)`, for good. Nodes may be numbered anew."""
        return self.move_items([item], node, participant, author=author)

    def move_items(
        self, items: Iterable[int], node: int, participant: Participant = None, *, author: Participant = None
    ) -> int | None:
        """`move_item` for many, in one statement."""
        return self.editor(author, participant).move_items(self.curated(participant), items, node)

    def move_node(
        self, node: int, parent: int, participant: Participant = None, *, author: Participant = None
    ) -> int | None:
        """Puts a node of `tree(participant)` under another, for good. Nodes may be numbered anew."""
        return self.editor(author, participant).move_node(self.curated(participant), node, parent)

    def new_group(
        self,
        items: Iterable[int],
        name: str = "",
        parent: int = 0,
        participant: Participant = None,
        *,
        author: Participant = None,
    ) -> int | None:
        """Makes a node under `parent`, and puts these items in it for good."""
        return self.editor(author, participant).new_group(self.curated(participant), items, name, parent)

    def split_node(
        self,
        node: int,
        apart: Iterable[int],
        name: str = "",
        participant: Participant = None,
        *,
        staying: Iterable[int] = (),
        author: Participant = None,
    ) -> int | None:
        """Makes a sibling of the node for the items `apart`, and for its others that are more like them.

        The items `apart`, and any `staying`, are placed for good. Where the others go is inferred.
        """
        return self.editor(author, participant).split(self.curated(participant), node, apart, staying, name)

    def merge_nodes(
        self, nodes: Iterable[int], participant: Participant = None, *, author: Participant = None
    ) -> int | None:
        """Makes one node of several, for good. It has the first one's identity, and their first name."""
        return self.editor(author, participant).merge(self.curated(participant), nodes)

    def leave_out(self, item: int | Iterable[int], *, author: Participant = None) -> None:
        """Nobody is asked about the item, or these items, again. They stand at the root, with no label."""
        self.editor(author).leave_out(item)

    def bring_back(self, item: int | Iterable[int], *, author: Participant = None) -> None:
        """Takes back `leave_out`."""
        self.editor(author).bring_back(item)

    def left_out(self) -> list[int]:
        """The items that are left out."""
        return np.flatnonzero(self.curation.left_out()).tolist()

    def statements(self, participant: Participant = None) -> list[Entry]:
        """Every statement about this tree, oldest first, also those that were taken back."""
        name, rows = self._name(participant), self.curation.statements.all()
        return list(
            history([each for each in rows if each.participant == name or each.action in _OF_EVERY_TREE])
        )

    def take_back(
        self, statement: int, items: Iterable[int] | None = None, *, author: Participant = None
    ) -> None:
        """Takes back any statement, or only what it said of these `items`.

        Later ones still hold, but for those about a group that it made or merged, which go with it.
        """
        if items is None:
            self.editor(author).take_back([statement])
        else:
            self.editor(author).release(statement, items)

    def conflicts(self, participant: Participant = None) -> list[Conflict]:
        """The statements that later answers contradict, to `take_back` or `reaffirm`. They still hold."""
        return conflicts(self.curated(participant), self.log)

    def reaffirm(self, statement: int, *, author: Participant = None) -> None:
        """Keeps a statement in spite of the answers so far."""
        self.editor(author).reaffirm(statement)

    def curated(self, participant: Participant = None, suggestions: bool = False) -> CuratedTree:
        curated = self.curation.current(name := self._name(participant), lambda: self.model(name))
        return curated if suggestions else curated.confirmed

    def encode(self, new_items: Any, curated: CuratedTree) -> tuple[Items, Inputs]:
        """The unseen items that can be read, and their inputs for this tree's model."""
        items, frozen = self.catalogue.encode(new_items, pixels=self._encoder is not None)
        return items, curated.model.inputs_of(items, frozen)

    def copy_to(self, folder: str | os.PathLike[str]) -> None:
        """A snapshot with the labels that were last shown. It never waits for learning."""
        with contextlib.suppress(InputError):  # Nor must a full disk keep a study from being copied.
            self.curation.shown.store()
        write_snapshot(self.database, Path(folder).expanduser())

    def model(self, name: str) -> Model:
        return self.learner.current(name)

    def strategy(self, **changes: Any) -> Strategy:
        """The study's own, or that with other settings. It imports only what the caller has named."""
        own_parts, stored = self.database.setting("own_parts"), self.config.strategy
        if self._encoder is None and "encoder" in own_parts:
            raise InputError("This study has its own encoder; open it with Study.open(workdir, encoder=...).")
        if self._strategy is None and "strategy" in own_parts:
            raise InputError(
                "This study has its own strategy; open it with Study.open(workdir, strategy=...), or give"
                " --config.strategy=my_module:my_function."
            )
        if self._strategy is None and names_code(stored):
            raise InputError(
                f"This study has its own strategy, and a study's folder never makes code run. If you trust"
                f" it, give --config.strategy={stored!r} again, or Study.open(workdir, strategy={stored!r})."
            )
        if not isinstance(self._strategy, str | None):
            return self._strategy
        return make_strategy(self.config.replace(strategy=self._strategy or stored, **changes), self._encoder)

    def least_reliabilities(self) -> dict[str, float]:
        return self._reliability.least()

    def editor(
        self, author: Participant = None, participant: Participant = None, twins: bool = True
    ) -> Editor:
        author = " ".join(self._name(participant if author is None else author).split())
        return Editor(self.database, self.curation, author, twins)

    def rescan(self) -> None:
        """Takes in what has changed in the items' folder, zip or text file."""
        with self._asking:
            if self._watch.has_changed():
                found = Catalogue.open(self.database, self.config, self.workdir).trusting(
                    [self.catalogue.trusted]
                )
                if not found.is_like(self.catalogue):
                    self.catalogue.close()
                    self.catalogue = found

    def change_settings(self, **changes: Any) -> None:
        """For those that no model has yet depended on."""
        self.config = self.config.replace(**changes)
        self.database.store_setting("config", dataclasses.asdict(self.config))

    def _ask(
        self, name: str, topic: Topic, count: int, together: bool = False, pool: Triplets | None = None
    ) -> list[Screen]:
        count = _checked_count(count)
        with self._asking:
            self.rescan()
            questions = self.scheduler.ask(self.scheduler.order(name, topic, count, together, pool))
        if not questions:
            logging.getLogger("hke_jax").warning("These items allow no further question of this kind.")
        return [each.screen for each in questions]

    def _tell(
        self, participant: Participant, screens: list[Screen], answers: Iterable[Any], source: Source
    ) -> None:
        name = self._answerer(participant)
        if source not in get_args(Source):
            raise InputError(
                f"`source` must be one of {', '.join(map(repr, get_args(Source)))}, not {source!r}."
            )
        if source == "model" and name == EVERYONE:
            name = "model"  # Its answers have a reliability of their own.
        self.curation.store_identities()
        with self.database.transaction():  # No rename comes between the name and the answers.
            self.ledger.record(self._answerer(name), map(Reply, screens, answers), source)

    def _name(self, participant: Participant) -> str:
        """A former name leads to its person, and so does a visitor's id."""
        return EVERYONE if participant is None else person_meant(self.database, self._given(participant))

    def _answerer(self, participant: Participant) -> str:
        """Never by an id, or a visitor could choose a name as theirs and get the answers given under it."""
        return EVERYONE if participant is None else self.log.names().current(self._given(participant))

    def _given(self, participant: str | int) -> str:
        try:
            check_participant(name := str(participant))
        except InputError:
            if name not in self.log.everybody():  # Earlier releases stored any name.
                raise
        return name

    def _known_person(self, participant: Participant) -> str:
        name = self._name(participant)
        if name == EVERYONE or not (self.log.last_answer(name) or name in self.excluded()):
            raise InputError(f"Nobody has answered under the name {participant!r}; check its spelling.")
        return name

    def _items_under(self, node: int, name: str) -> frozenset[int]:
        tree = self.tree(name)
        return frozenset(tree.items_under(checked_index(node, len(tree.parent), "node")).tolist())

    def _weights(self, model: Model) -> dict[str, float]:
        """Each person's reliability, where the model has it at hand."""
        if (fits := model.status_of_rows.lapse_fits) is None:
            return {}
        rates = personal_lapses(fits, self.config.lapse)[1].tolist()
        return {name: 1 - rate for name, rate in zip(model.transcript.names, rates, strict=False)}

    def _release(self) -> None:
        self.catalogue.close()
        with self._asking:
            self.learner.close()
            self.curation.shown.close()
            self.database.close()

    def _way_of_learning(self) -> str:
        strategy = self._strategy or self.config.strategy
        name = strategy if isinstance(strategy, str) else digest(repr(identity_of(strategy)).encode())
        return with_encoding(name, self.database)

    def _recipe(self) -> str:
        """All that makes this study's models differ from another's, but for its strategy's own functions."""
        name = self._strategy if isinstance(self._strategy, str) else self.config.strategy
        encoder = re.sub(r" at 0x\w+", "", repr(self._encoder))
        return (
            f"{self.database.setting('identity')} {self.config.replace(question='', strategy=name)} {encoder}"
        )

    def scope(self, wait: bool = True) -> Scope:
        catalogue = self.catalogue
        rows, inputs = catalogue.inputs(wait, pixels=self._encoder is not None)
        return Scope(catalogue.row_of_item(rows) >= 0, inputs, catalogue.clock)


def _checked_count(count: int) -> int:
    if not isinstance(count, numbers.Integral) or not 1 <= count <= _MOST_QUESTIONS_AT_ONCE:
        raise InputError(
            f"`count` must be a whole number from 1 to {_MOST_QUESTIONS_AT_ONCE:,}, not {count!r}."
        )
    return int(count)
