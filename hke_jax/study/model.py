"""What a strategy has learned at one moment, in the study's own item numbers."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Self

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray
from sklearn.metrics import pairwise_distances_argmin

from hke_jax.core.uncertainty import anchored_probabilities, odd_one_out_probabilities
from hke_jax.data.answers import Answers, Triplets, question_keys
from hke_jax.data.inputs import Inputs
from hke_jax.data.transcript import Transcript
from hke_jax.hierarchy.tree import Tree
from hke_jax.strategies.base import Crowd, Evidence, Placement, Request, State, Status, Strategy, host_rng
from hke_jax.strategies.sampling import fill_request
from hke_jax.training.padding import bucket, padded


@functools.partial(jax.jit, static_argnums=1)
def _choice_probabilities(
    points: Float[jax.Array, "3 rows dim"], anchored: bool
) -> Float[jax.Array, "rows 3"]:
    if anchored:
        return jax.numpy.pad(anchored_probabilities(*points), [(0, 0), (1, 0)])
    return odd_one_out_probabilities(*points)


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Immutable, so a thread may read it while another learns.

    A strategy sees only the items that have inputs. `row_of_item` is -1 for the others, which are not yet
    encoded or cannot be read: they stand at the root, and their embedding is NaN. `transcript` is what
    `evidence` was made from.
    """

    strategy: Strategy
    state: State
    evidence: Evidence
    row_of_item: Int[np.ndarray, " items"]
    transcript: Transcript

    @classmethod
    def blank(
        cls,
        strategy: Strategy,
        prepare_key: PRNGKeyArray,
        init_key: PRNGKeyArray,
        inputs: Inputs,
        row_of_item: Int[np.ndarray, " items"],
    ) -> Self:
        """Before any answer."""
        items = strategy.prepare(prepare_key, inputs)
        state = strategy.init(init_key, items)
        return cls(strategy, state, Evidence(items, Answers.of([])), row_of_item, Transcript.none())

    def given(self, transcript: Transcript, state: State) -> Self:
        """With these answers, in the strategy's numbers, and a state that has learned them."""
        evidence = Evidence(
            self.evidence.items, transcript.triplets(from_checks=True), None, transcript.screens
        )
        return dataclasses.replace(self, state=state, evidence=evidence, transcript=transcript)

    def taught(self, key: PRNGKeyArray, transcript: Transcript) -> Self:
        """Having learned these answers, which are in the strategy's numbers."""
        model = self.given(transcript, self.state)
        return dataclasses.replace(model, state=self.strategy.update(key, self.state, model.evidence))

    @functools.cached_property
    def known(self) -> Bool[np.ndarray, " items"]:
        return self.row_of_item >= 0

    @functools.cached_property
    def tree(self) -> Tree:
        """With any suggested nodes."""
        own = self.strategy.tree(self.state, self.evidence)
        node_of_item = np.where(self.known, own.node_of_item[self.row_of_item], 0)
        confidence = np.where(self.known, own.confidence[self.row_of_item], 0)
        return dataclasses.replace(own, node_of_item=node_of_item, confidence=confidence)

    @functools.cached_property
    def embeddings(self) -> Float[np.ndarray, "items dim"]:
        own = np.asarray(self.strategy.embed(self.state, self.evidence, None))
        return np.where(self.known[:, None], own[self.row_of_item], np.nan)

    @functools.cached_property
    def status(self) -> Status:
        return self.strategy.status(self.state, self.evidence)

    def among(self, others: Transcript, common: Callable[[], State]) -> Self:
        """This person's model, whose predictions may draw on other people's answers."""
        crowd = Crowd(others.renumbered(self.row_of_item).triplets(from_checks=True), common)
        evidence = self.evidence._replace(crowd=crowd if crowd.answers.size else None)
        return dataclasses.replace(self, evidence=evidence)

    def embed(self, new: Inputs) -> Float[np.ndarray, "new dim"]:
        return np.asarray(self.strategy.embed(self.state, self.evidence, new))

    def place(self, new: Inputs) -> Placement:
        """Nodes of `tree` for unseen items."""
        if self.strategy.place is not None:
            return self.strategy.place(self.state, self.evidence, new)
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
