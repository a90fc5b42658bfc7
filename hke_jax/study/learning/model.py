"""What a strategy has learned at one moment, in the study's own item numbers."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from hke_jax.adapting.adaptation import Adaptation
from hke_jax.adapting.networks import Features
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
from hke_jax.screens.clock import Clock
from hke_jax.screens.evidence import Labelled
from hke_jax.screens.kind import KINDS
from hke_jax.screens.screen import Screen
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.log import Position
from hke_jax.study.curation.implied import implied_triplets
from hke_jax.study.curation.record import Record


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


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Immutable, so a thread may read it while another learns.

    A strategy sees only the items that have inputs. `row_of_item` is -1 for the others, which are not yet
    encoded or cannot be read: they stand at the root, and their embedding is NaN. `transcript` holds the
    answers up to `position`, which is how far the study's record went then. Those after `learned_answer` are
    an audit's, and are not yet in `evidence`. `frozen` are the inputs as the study encodes them, and `inputs`
    the same after any `adaptation`.
    """

    strategy: Strategy
    state: State
    evidence: Evidence
    frozen: Inputs
    row_of_item: Int[np.ndarray, " items"]
    transcript: Transcript
    position: Position = Position()  # noqa: RUF009
    learned_answer: int = 0
    adaptation: Adaptation | None = None

    @classmethod
    def blank(
        cls,
        strategy: Strategy,
        seed: int,
        inputs: Inputs,
        row_of_item: Int[np.ndarray, " items"],
        clock: Clock,
    ) -> Self:
        """Before any answer."""
        prepare_key, init_key, _ = _keys(seed)
        items = strategy.prepare(prepare_key, inputs)
        clock = clock._replace(reading=clock.reading[row_of_item >= 0])
        evidence = Evidence(items, Answers.of([]), stated=Stated.none(inputs.size), clock=clock)
        return cls(strategy, strategy.init(init_key, items), evidence, inputs, row_of_item, Transcript.of())

    def forgetting(self, seed: int) -> Self:
        """Blank again, without preparing the items a second time."""
        state = self.strategy.init(_keys(seed)[1], self.evidence.items)
        return dataclasses.replace(self.given(Transcript.of()), state=state)

    def given(
        self, transcript: Transcript, record: Record | None = None, left_out: Sequence[int] | np.ndarray = ()
    ) -> Self:
        """With other evidence, in the study's item numbers, and the same state.

        `record` has the statements that go with these answers.
        """
        record = dataclasses.replace(record or Record(len(self.known), transcript), told=transcript)
        groups, told = record.played(), transcript.renumbered(self.row_of_item)
        groups.forget(left_out)
        answers, labels, stated = told.triplets(from_checks=True), told.labels, groups.for_strategy()
        if not self.strategy.reads_stated and not stated.is_empty:
            answers = Answers.joined([answers, Answers.of(self.rows(implied_triplets(groups)), implied=True)])
        given, offered = (groups.groups_meant(stated.id, labels, each) for each in ("label", "first_offer"))
        people = told.participant[told.rows_of(labels["answer"])].astype(int)
        labelled = Labelled(labels["item"], given, offered, people, labels["forecast"], labels["answer"])
        evidence = self.evidence._replace(
            answers=answers,
            screens=told.screens,
            stated=stated.take(self.known),
            programs=told.programs,
            labelled=labelled,
            crowd=None,
        )
        return dataclasses.replace(self, evidence=evidence, transcript=told)

    def updated(self, seed: int, step: int = 0) -> Self:
        """Having learned its evidence, in the update of this number."""
        key = jax.random.fold_in(_keys(seed)[2], step)
        return dataclasses.replace(self, state=self.strategy.update(key, self.state, self.evidence))

    def adapted(self, adaptation: Adaptation, seed: int) -> Self:
        """With the features of this encoder, which it has not yet learned."""
        inputs = self.frozen._replace(features=adaptation.features)
        evidence = self.evidence._replace(items=self.strategy.prepare(_keys(seed)[0], inputs))
        return dataclasses.replace(self, evidence=evidence, adaptation=adaptation)

    @property
    def can_adapt(self) -> bool:
        return self.strategy.adapts and not (self.frozen.features is None and self.frozen.images is None)

    @property
    def inputs(self) -> Inputs:
        return self.frozen._replace(features=self.adaptation.features) if self.adaptation else self.frozen

    def inputs_of(self, new: Items, frozen: Inputs) -> Inputs:
        """Those of unseen items, after any adaptation."""
        if self.adaptation is None:
            return frozen
        new = dataclasses.replace(new, features=frozen.vectors())
        return frozen._replace(features=self.adaptation.encode(new))

    def text_features(self, texts: Sequence[str], frozen: Features) -> Features:
        """Those of names and queries, after any adaptation."""
        if self.adaptation is None:
            return frozen
        return self.adaptation.encode_names(Items("text", texts, features=frozen, texts=texts))

    def for_items(self, size: int) -> Self:
        """For a study that more items have joined since, of which it knows nothing."""
        if size == len(self.row_of_item):
            return self
        return dataclasses.replace(self, row_of_item=padded(self.row_of_item + 1, size) - 1)

    @property
    def has_evidence(self) -> bool:
        return bool(
            self.evidence.answers.size or self.evidence.screens.size or len(self.evidence.labelled.item)
        ) or (self.strategy.reads_stated and not self.evidence.stated.is_empty)

    @functools.cached_property
    def known(self) -> Bool[np.ndarray, " items"]:
        return self.row_of_item >= 0

    @functools.cached_property
    def tree(self) -> Tree:
        """With any suggested nodes."""
        by_row = self.strategy.tree(self.state, self.evidence)
        node_of_item = np.where(self.known, by_row.node_of_item[self.row_of_item], 0)
        confidence = np.where(self.known, by_row.confidence[self.row_of_item], 0)
        return dataclasses.replace(by_row, node_of_item=node_of_item, confidence=confidence)

    @functools.cached_property
    def embeddings(self) -> Float[np.ndarray, "items dim"]:
        by_row = np.asarray(self.strategy.embed(self.state, self.evidence, None))
        return np.where(self.known[:, None], by_row[self.row_of_item], np.nan)

    @functools.cached_property
    def points(self) -> Float[np.ndarray, "items dim"]:
        """Where to measure likeness inside a leaf, which answers may have drawn together in the embedding."""
        features = self.inputs.features
        return np.nan_to_num(self.embeddings) if features is None else features[self.row_of_item]

    def points_of(self, new: Inputs) -> Float[np.ndarray, "new dim"]:
        return np.asarray(self.embed(new)) if new.features is None else new.features

    @functools.cached_property
    def status(self) -> Status:
        return self.strategy.status(self.state, self.evidence)

    def among(self, others: Transcript, common: Callable[[], State]) -> Self:
        """This person's model, whose predictions may draw on other people's answers."""
        crowd = Crowd(others.renumbered(self.row_of_item).triplets(from_checks=True), common)
        evidence = self.evidence._replace(crowd=crowd if crowd.answers.size else None)
        return dataclasses.replace(self, evidence=evidence)

    def embed(self, new: Inputs) -> Float[np.ndarray, "new dim"] | None:
        """None if the strategy leaves unseen items to the classifier."""
        found = self.strategy.embed(self.state, self.evidence, new)
        return None if found is None else np.asarray(found)

    @property
    def places_by_classifier(self) -> bool:
        return self.strategy.place is None and (self.can_adapt or self.frozen.features is not None)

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
            rows = self.row_of_item[questions[usable]]
            probabilities[usable] = predict(self.state, self.evidence, rows, anchored)
        else:
            points = self.embeddings[padded(questions, bucket(len(questions))).T]
            probabilities[usable] = np.asarray(_choice_probabilities(points, anchored))[: len(usable)][usable]
        return probabilities

    def forecasts(self, screens: Sequence[Screen]) -> list[Float[np.ndarray, " shown"]]:
        """For each item of these screens of known items, the probability that it is found out of place."""
        found: list[Any] = [None] * len(screens)
        if self.strategy.forecast and screens:
            rows = [each.renumbered(self.row_of_item) for each in screens]
            found = list(self.strategy.forecast(self.state, self.evidence, rows))
        found = triplet_forecasts(self.predict, screens, found)
        return [
            np.asarray(KINDS[screen.kind].forecast(screen, self.tree) if each is None else each, float)
            for screen, each in zip(screens, found, strict=True)
        ]

    def rows(self, questions: Triplets) -> Triplets:
        """The questions about known items, in the numbers that the strategy sees."""
        return self.row_of_item[questions[self.known[questions].all(axis=1)]]
