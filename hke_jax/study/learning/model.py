"""What a strategy has learned at one moment, in the study's own item numbers."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Self

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from hke_jax.core.uncertainty import anchored_probabilities, odd_one_out_probabilities
from hke_jax.data.inputs import Inputs
from hke_jax.data.stated import Stated
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.padding import bucket, padded
from hke_jax.models.sampling import fill_request
from hke_jax.models.strategy import Crowd, Evidence, Placement, Request, State, Status, Strategy, host_rng
from hke_jax.screens.answers import Answers, Triplets, question_keys
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.log import Position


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
    answers in `evidence`, and `position` is how far the study's record went then.
    """

    strategy: Strategy
    state: State
    evidence: Evidence
    inputs: Inputs
    row_of_item: Int[np.ndarray, " items"]
    transcript: Transcript
    position: Position = Position()  # noqa: RUF009

    @classmethod
    def blank(
        cls, strategy: Strategy, seed: int, inputs: Inputs, row_of_item: Int[np.ndarray, " items"]
    ) -> Self:
        """Before any answer."""
        prepare_key, init_key, _ = _keys(seed)
        items = strategy.prepare(prepare_key, inputs)
        evidence = Evidence(items, Answers.of([]), stated=Stated.none(inputs.size))
        return cls(strategy, strategy.init(init_key, items), evidence, inputs, row_of_item, Transcript.none())

    def forgetting(self, seed: int) -> Self:
        """Blank again, without preparing the items a second time."""
        state = self.strategy.init(_keys(seed)[1], self.evidence.items)
        return dataclasses.replace(self.given(Transcript.none()), state=state)

    def given(self, transcript: Transcript, stated: Stated | None = None) -> Self:
        """With other evidence, in the study's item numbers, and the same state."""
        told = transcript.renumbered(self.row_of_item)
        stated = Stated.none(self.inputs.size) if stated is None else stated.take(self.known)
        evidence = Evidence(
            self.evidence.items, told.triplets(from_checks=True), None, told.screens, stated, told.programs
        )
        return dataclasses.replace(self, evidence=evidence, transcript=told)

    def updated(self, seed: int, step: int = 0) -> Self:
        """Having learned its evidence, in the update of this number."""
        key = jax.random.fold_in(_keys(seed)[2], step)
        return dataclasses.replace(self, state=self.strategy.update(key, self.state, self.evidence))

    def for_items(self, size: int) -> Self:
        """For a study that more items have joined since, of which it knows nothing."""
        if size == len(self.row_of_item):
            return self
        return dataclasses.replace(self, row_of_item=padded(self.row_of_item + 1, size) - 1)

    @property
    def has_evidence(self) -> bool:
        return bool(self.transcript.size) or (
            self.strategy.reads_stated and not self.evidence.stated.is_empty
        )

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
        return self.embed(new) if new.features is None else new.features

    @functools.cached_property
    def status(self) -> Status:
        return self.strategy.status(self.state, self.evidence)

    @functools.cached_property
    def lapse_fits(self) -> Float[np.ndarray, "participants rates"] | None:
        fits = self.strategy.lapse_fits
        return None if fits is None else np.asarray(fits(self.state, self.evidence))

    def among(self, others: Transcript, common: Callable[[], State]) -> Self:
        """This person's model, whose predictions may draw on other people's answers."""
        crowd = Crowd(others.renumbered(self.row_of_item).triplets(from_checks=True), common)
        evidence = self.evidence._replace(crowd=crowd if crowd.answers.size else None)
        return dataclasses.replace(self, evidence=evidence)

    def embed(self, new: Inputs) -> Float[np.ndarray, "new dim"]:
        return np.asarray(self.strategy.embed(self.state, self.evidence, new))

    def place(self, new: Inputs) -> Placement:
        """Nodes of `tree` for unseen items."""
        from sklearn.metrics import pairwise_distances_argmin

        if self.strategy.place is not None:
            return Placement(*map(np.asarray, self.strategy.place(self.state, self.evidence, new)))
        nearest = pairwise_distances_argmin(self.embed(new), self.embeddings[self.known])
        return Placement(self.tree.node_of_item[self.known][nearest], np.full(new.size, np.nan))

    def predict(
        self, questions: Triplets, anchored: bool, quick: bool = False
    ) -> Float[np.ndarray, "rows 3"]:
        predict = (self.strategy.forecast if quick else None) or self.strategy.predict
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

    def questions(
        self,
        key: PRNGKeyArray,
        size: int,
        anchored: bool,
        askable: Bool[np.ndarray, " items"],
        seen: Triplets,
        pending: Triplets,
        pool: Triplets | None = None,
    ) -> Triplets:
        """New questions, with their options in random order; fewer than `size` only when none are left."""
        keys, pool = question_keys(self.rows(seen), anchored), None if pool is None else self.rows(pool)
        request = Request(size, anchored, askable[self.known], keys, self.rows(pending), pool)
        proposed = np.asarray(self.strategy.propose(key, self.state, self.evidence, request), int).reshape(
            -1, 3
        )
        rng = host_rng(jax.random.fold_in(key, 1))
        questions = np.flatnonzero(self.known)[fill_request(rng, request, proposed)]
        questions[:, int(anchored) :] = rng.permuted(questions[:, int(anchored) :], axis=1)
        return questions

    def rows(self, questions: Triplets) -> Triplets:
        """The questions about known items, in the numbers that the strategy sees."""
        return self.row_of_item[questions[self.known[questions].all(axis=1)]]


def fit(
    strategy: Strategy,
    seed: int,
    inputs: Inputs,
    row_of_item: Int[np.ndarray, " items"],
    transcript: Transcript,
) -> Model:
    """A new model that has learned these answers. Nothing is stored."""
    return Model.blank(strategy, seed, inputs, row_of_item).given(transcript).updated(seed)
