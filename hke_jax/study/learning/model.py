"""What a strategy has learned at one moment, in the study's own item numbers."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray
from numpy.typing import ArrayLike

from hke_jax.adapting.networks import Features
from hke_jax.bars import progress_bar
from hke_jax.core.uncertainty import anchored_probabilities, odd_one_out_probabilities
from hke_jax.data.inputs import Inputs
from hke_jax.data.items import Items
from hke_jax.data.stated import Stated
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.padding import bucket, padded
from hke_jax.models.strategy import (
    Crowd,
    Evidence,
    Placement,
    State,
    Status,
    Strategy,
    triplet_forecasts,
)
from hke_jax.screens.answers import Answers, Triplets
from hke_jax.screens.evidence import Labelled
from hke_jax.screens.kind import KINDS
from hke_jax.screens.screen import Screen
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.log import Position
from hke_jax.study.curation.implied import implied_triplets
from hke_jax.study.curation.record import Record
from hke_jax.study.learning.outsiders import Members, Outsiders
from hke_jax.study.learning.scope import Scope
from hke_jax.study.learning.working_set import WorkingSet, spoken_of


@functools.partial(jax.jit, static_argnums=1)
def _choice_probabilities(
    points: Float[jax.Array, "3 rows dim"], anchored: bool
) -> Float[jax.Array, "rows 3"]:
    if anchored:
        return jax.numpy.pad(anchored_probabilities(*points), [(0, 0), (1, 0)])
    return odd_one_out_probabilities(*points)


def _keys(seed: int) -> PRNGKeyArray:
    """Those of `prepare`, `init` and the updates."""
    return jax.random.split(jax.random.split(jax.random.key(seed))[0], 3)


def _prepared(strategy: Strategy, seed: int, scope: Scope) -> Evidence:
    """Before any answer."""
    rows, clock = scope.item_of_row, scope.clock
    with progress_bar(desc="Preparing the model"):
        items = strategy.prepare(_keys(seed)[0], scope.inputs_of(rows))
    clock = clock._replace(reading=clock.reading[rows])
    return Evidence(items, Answers.of([]), stated=Stated.none(len(rows)), clock=clock)


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Immutable, so a thread may read it while another learns.

    Items that it does not know stand at the root, and their embedding is NaN. `transcript` holds the answers
    up to `position`, which is how far the study's record went then. Those after `learned_answer` are an
    audit's, and are not yet in `evidence`. Both are in the strategy's rows.
    """

    strategy: Strategy
    seed: int
    scope: Scope
    state: State
    evidence: Evidence
    transcript: Transcript = Transcript.of()  # noqa: RUF009
    position: Position = Position()  # noqa: RUF009
    learned_answer: int = 0
    outsiders: Outsiders = dataclasses.field(default_factory=Outsiders)

    @classmethod
    def blank(cls, strategy: Strategy, seed: int, scope: Scope, working_set: int = 0) -> Self:
        """Before any answer. It takes a working set of this size, if that is less than half of the items."""
        if strategy.redrawn and scope.has_vectors and 0 < 2 * working_set < scope.frozen.size:
            scope = dataclasses.replace(scope, working=WorkingSet.first(scope.known_items, working_set, seed))
        evidence = _prepared(strategy, seed, scope)
        return cls(strategy, seed, scope, strategy.init(_keys(seed)[1], evidence.items), evidence)

    def forgetting(self) -> Self:
        """Blank again, without preparing the items a second time."""
        return self.given(Transcript.of()).in_state(
            self.strategy.init(_keys(self.seed)[1], self.evidence.items)
        )

    def in_state(self, state: State) -> Self:
        return dataclasses.replace(self, state=state, outsiders=Outsiders())

    def seeing(self, **changes: Any) -> Self:
        """With these changes to its scope, and the same state. It must then be given its evidence again."""
        old, scope = self.scope, dataclasses.replace(self.scope, **changes)
        if scope.adaptation is old.adaptation and np.array_equal(scope.item_of_row, old.item_of_row):
            return dataclasses.replace(self, scope=scope)
        evidence = _prepared(self.strategy, self.seed, scope)
        return dataclasses.replace(self, scope=scope, evidence=evidence, outsiders=Outsiders())

    def given(
        self, transcript: Transcript, record: Record | None = None, left_out: Sequence[int] | np.ndarray = ()
    ) -> Self:
        """With other evidence, in the study's item numbers, which it has not yet learned.

        `record` has the statements that go with these answers.
        """
        record = dataclasses.replace(record or Record(len(self.known), transcript), told=transcript)
        (groups := record.played()).forget(left_out)
        model = self._with_members_for(transcript, stated := groups.for_strategy())
        told = transcript.renumbered(model.scope.row_of_item)
        answers, labels = told.triplets(from_checks=True), told.labels
        if not self.strategy.reads_stated and not stated.is_empty:
            answers = Answers.joined(
                [answers, Answers.of(model.rows(implied_triplets(groups)), implied=True)]
            )
        given, offered = (groups.groups_meant(stated.id, labels, each) for each in ("label", "first_offer"))
        people = told.participant[told.rows_of(labels["answer"])].astype(int)
        labelled = Labelled(labels["item"], given, offered, people, labels["forecast"], labels["answer"])
        evidence = model.evidence._replace(
            answers=answers,
            screens=told.screens,
            stated=stated.take(model.scope.item_of_row),
            programs=told.programs,
            labelled=labelled,
            crowd=None,
        )
        return dataclasses.replace(model, evidence=evidence, transcript=told)

    def _with_members_for(self, told: Transcript, stated: Stated) -> Self:
        """With the working set that this evidence calls for. If that is larger, it starts anew."""
        scope, old = self.scope, self.scope.working
        if old is None or self.strategy.redrawn is None:
            return self
        spoken, known = spoken_of(told, stated), scope.known_items
        grown = old.with_room(known, len(np.unique(told.forced.triplets)))
        new = grown.redrawn(
            spoken[scope.known[spoken]],
            known,
            (lambda: self._members.leaves) if self.has_evidence and grown is old else None,
            lambda items: self._members.roughly(scope.places(items)),
        )
        if grown is not old:
            return self.blank(self.strategy, self.seed, dataclasses.replace(scope, working=new))
        if new.members is old.members:
            return self.seeing(working=new)
        like = scope.rows_like(new.members, among=np.flatnonzero(new.members == old.members))
        return self.seeing(working=new).in_state(self.strategy.redrawn(self.state, like))

    def updated(self, step: int = 0) -> Self:
        """Having learned its evidence, in the update of this number."""
        key = jax.random.fold_in(_keys(self.seed)[2], step)
        return self.in_state(self.strategy.update(key, self.state, self.evidence))

    @property
    def known(self) -> Bool[np.ndarray, " items"]:
        return self.scope.known

    @property
    def can_adapt(self) -> bool:
        return self.strategy.adapts and self.scope.has_vectors

    def inputs_of(self, new: Items, frozen: Inputs) -> Inputs:
        """Those of unseen items, after any adaptation."""
        if self.scope.adaptation is None:
            return frozen
        new = dataclasses.replace(new, features=frozen.vectors())
        return frozen._replace(features=self.scope.adaptation.encode(new))

    def text_features(self, texts: Sequence[str], frozen: Features) -> Features:
        """Those of names and queries, after any adaptation."""
        if self.scope.adaptation is None:
            return frozen
        return self.scope.adaptation.encode_names(Items("text", texts, features=frozen, texts=texts))

    def for_items(self, size: int) -> Self:
        """For a study that more items have joined since, of which it knows nothing."""
        if size == len(self.known):
            return self
        return dataclasses.replace(
            self, scope=dataclasses.replace(self.scope, known=padded(self.known, size))
        )

    @property
    def has_evidence(self) -> bool:
        return bool(
            self.evidence.answers.size or self.evidence.screens.size or len(self.evidence.labelled.item)
        ) or (self.strategy.reads_stated and not self.evidence.stated.is_empty)

    @functools.cached_property
    def tree_of_rows(self) -> Tree:
        return self.strategy.tree(self.state, self.evidence)

    @functools.cached_property
    def embeddings_of_rows(self) -> Float[np.ndarray, "rows dim"]:
        return np.asarray(self.strategy.embed(self.state, self.evidence, None))

    @functools.cached_property
    def _members(self) -> Members:
        scope, items, is_moved = self.scope, self.scope.item_of_row, self.evidence.stated.is_moved
        is_spoken = np.isin(items, scope.working.spoken if scope.working else items)
        return Members(
            scope.inputs, scope.places(items), self.tree_of_rows, scope.is_fresh(items), is_spoken, is_moved
        )

    @functools.cached_property
    def tree(self) -> Tree:
        """With any suggested nodes. Like `embeddings`, it takes a pass over the features of any outsiders."""
        tree = self.outsiders.tree(self._members) if self.scope.has_outsiders else self.tree_of_rows
        nodes, confidence = (self.scope.by_item(each, 0) for each in (tree.node_of_item, tree.confidence))
        return dataclasses.replace(tree, node_of_item=nodes, confidence=confidence)

    @functools.cached_property
    def embeddings(self) -> Float[np.ndarray, "items dim"]:
        found, scope = self.embeddings_of_rows, self.scope
        return scope.by_item(
            self.outsiders.embedded(self._members, found) if scope.has_outsiders else found, np.nan
        )

    def points(self, items: ArrayLike) -> Float[np.ndarray, "*items dim"]:
        """Where to measure likeness inside a leaf, which answers may have drawn together in the embedding."""
        if (features := self.scope.inputs.features) is None:
            return np.nan_to_num(self.embeddings[np.asarray(items, int)])
        return features[self.scope.places(np.asarray(items, int)).clip(max=len(features) - 1)]

    def points_of(self, new: Inputs) -> Float[np.ndarray, "new dim"]:
        return np.asarray(self.embed(new)) if new.features is None else new.features

    @functools.cached_property
    def status_of_rows(self) -> Status:
        return self.strategy.status(self.state, self.evidence)

    @functools.cached_property
    def status(self) -> Status:
        """The strategy speaks of its rows alone, which in a working set have had all the answers."""
        status = self.status_of_rows
        if not self.scope.has_outsiders or np.isnan(status.accuracy):
            return status
        return status.having(accuracy=100 * float(self.tree.confidence[self.known].mean()), gain=np.nan)

    def among(self, others: Transcript, common: Callable[[], State]) -> Self:
        """This person's model, whose predictions may draw on other people's answers."""
        crowd = Crowd(others.renumbered(self.scope.row_of_item).triplets(from_checks=True), common)
        evidence = self.evidence._replace(crowd=crowd if crowd.answers.size else None)
        return dataclasses.replace(self, evidence=evidence)

    def embed(self, new: Inputs) -> Float[np.ndarray, "new dim"] | None:
        """None if the strategy leaves unseen items to the classifier."""
        found = self.strategy.embed(self.state, self.evidence, new)
        return None if found is None else np.asarray(found)

    @property
    def places_by_classifier(self) -> bool:
        return self.strategy.place is None and (self.can_adapt or self.scope.frozen.features is not None)

    def place(self, new: Inputs) -> Placement:
        """Nodes of `tree` for unseen items."""
        from sklearn.metrics import pairwise_distances_argmin

        if self.strategy.place is not None:
            return Placement(*map(np.asarray, self.strategy.place(self.state, self.evidence, new)))
        nearest = pairwise_distances_argmin(self.embed(new), self.embeddings[self.known])
        return Placement(self.tree.node_of_item[self.known][nearest], np.full(new.size, np.nan))

    def predict(self, questions: Triplets, anchored: bool) -> Float[np.ndarray, "rows 3"]:
        predict = self.strategy.predict
        probabilities = np.tile([0, 1 / 2, 1 / 2] if anchored else [1 / 3] * 3, (len(questions), 1))
        usable = self.known[questions].all(axis=1)
        if not usable.any():
            return probabilities
        if predict is not None:
            rows = self.scope.rows_like(questions[usable])
            probabilities[usable] = predict(self.state, self.evidence, rows, anchored)
        else:
            points = self.embeddings[padded(questions, bucket(len(questions))).T]
            probabilities[usable] = np.asarray(_choice_probabilities(points, anchored))[: len(usable)][usable]
        return probabilities

    def forecasts(self, screens: Sequence[Screen]) -> list[Float[np.ndarray, " shown"]]:
        """For each item of these screens of known items, the probability that it is found out of place."""
        found: list[Any] = [None] * len(screens)
        seen = [at for at, each in enumerate(screens) if self.sees(each)]
        if self.strategy.forecast and seen:
            rows = [screens[at].renumbered(self.scope.row_of_item) for at in seen]
            for at, each in zip(seen, self.strategy.forecast(self.state, self.evidence, rows), strict=True):
                found[at] = each
        found = triplet_forecasts(self.predict, screens, found)
        return [
            np.asarray(KINDS[screen.kind].forecast(screen, self.tree) if each is None else each, float)
            for screen, each in zip(screens, found, strict=True)
        ]

    def sees(self, screen: Screen) -> bool:
        return bool(np.all(self.scope.row_of_item[list(screen.items)] >= 0))

    def rows(self, questions: Triplets) -> Triplets:
        """The questions about items that the strategy sees, in its numbers."""
        rows = self.scope.row_of_item[questions]
        return rows[np.all(rows >= 0, axis=1)]
