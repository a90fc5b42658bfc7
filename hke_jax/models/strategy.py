"""The seam between a study and a way of asking and learning."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from hke_jax.data.inputs import Inputs
from hke_jax.data.stated import Stated
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.answers import Answers, Triplets, has_three_items, in_answer_order, question_keys
from hke_jax.screens.screen import SECONDS, Screen, ScreenAnswers

# A pytree of arrays. Their shapes may change from round to round, but not the pytree's structure.
State = Any


class Crowd(NamedTuple):
    """Other people's answers, and a function that gives the state of everyone's model."""

    answers: Answers
    state: Callable[[], State]


class Evidence(NamedTuple):
    """All that a strategy may learn from: what it prepared from the items, and every answer so far.

    Attributes:
        answers: forced triplets, and as many of the screens as rows of `a, b, odd` can say. A strategy that
            reads `screens` takes only the rows that are `forced`.
        crowd: there only when `predict` speaks of one person, and others have answered too.
        screens: the answers to screens, in full.
        stated: the groups that people have named or made, and the items that they have put in them.
        programs: the participant numbers whose answers are model-labelled.
    """

    items: Any
    answers: Answers
    crowd: Crowd | None = None
    screens: ScreenAnswers = ScreenAnswers.none()
    stated: Stated = Stated.none()
    programs: tuple[int, ...] = ()


class Request(NamedTuple):
    """A call for questions.

    Attributes:
        size: the number of questions wanted.
        anchored: whether their first item is an anchor.
        askable: the items that may be shown.
        seen: `question_keys` of the questions that must not come again.
        pending: questions that are out, and not yet answered.
        pool: the only questions that may be asked; None allows any.
    """

    size: int
    anchored: bool
    askable: Bool[np.ndarray, " items"]
    seen: Int[np.ndarray, " seen"]
    pending: Triplets
    pool: Triplets | None = None

    def allows(self, questions: Triplets) -> Bool[np.ndarray, " rows"]:
        """True for the first occurrence of each question that is well formed, askable and new."""
        keys = question_keys(questions, self.anchored)
        first = np.zeros(len(keys), bool)
        first[np.unique(keys, return_index=True)[1]] = True
        return (
            first
            & has_three_items(questions)
            & self.askable[questions].all(axis=1)
            & ~np.isin(keys, self.seen)
            & (self.pool is None or np.isin(keys, question_keys(self.pool, self.anchored)))
        )


class ScreenRequest(NamedTuple):
    """A call for screens.

    Attributes:
        size: the number of screens wanted.
        kinds: those allowed, of "triplet" and "check".
        askable: the items that may be shown.
        seen: `question_keys` of the triplets that must not come again.
        pending: screens that are out, and not yet answered.
        seconds: what each kind of screen takes the person who is asked.
        participant: that person's number in the evidence, or -1 before their first answer.
    """

    size: int
    kinds: tuple[str, ...]
    askable: Bool[np.ndarray, " items"]
    seen: Int[np.ndarray, " seen"]
    pending: list[Screen]
    seconds: Mapping[str, float] = SECONDS
    participant: int = -1


class Placement(NamedTuple):
    """Where new items go in a tree, and the probability that they belong there (NaN if unknown).

    The root, node 0, is for an item that fits nothing.
    """

    node: Int[np.ndarray, " items"]
    confidence: Float[np.ndarray, " items"]


class Status(NamedTuple):
    """What a strategy knows of its own progress.

    Attributes:
        lapse_rate: the estimated share of answers that are given at random; NaN if unknown.
        settled: whether more answers are unlikely to change the tree.
    """

    lapse_rate: float = np.nan
    settled: bool = False


class ParticipantStatus(Status):
    """A `Status`, which still unpacks into its two fields, with a `reliability`.

    That is the share of the answers that are not given at random: from 0, no better than chance, to 1. It is
    NaN for someone with no answers.
    """

    reliability: float = np.nan

    @classmethod
    def of(cls, status: Status, reliability: float) -> Self:
        extended = cls(*status)
        extended.reliability = reliability
        return extended

    def __repr__(self) -> str:
        return f"Status(lapse_rate={self.lapse_rate}, settled={self.settled}, reliability={self.reliability})"


class Strategy(NamedTuple):
    """Pure functions over an immutable state, as an optax transformation is.

    Attributes:
        init: `(key, items) -> state`, before any answer.
        update: `(key, state, evidence) -> state`. Any number of the answers may be new.
        propose: `(key, state, evidence, request) -> questions`, best first. The study drops those that
            the request does not allow, and fills up with random ones.
        tree: `(state, evidence) -> Tree`, with any suggested nodes. A node whose `id` is that of a stated
            group is taken for that group; the study finds the others by their items.
        embed: `(state, evidence, new) -> [items, dim]`, of the study's own items if `new` is None.
        predict: `(state, evidence, questions, anchored) -> [questions, 3]`; by default from the embedding.
        forecast: a quicker `predict`, which is stored with each question as it is asked.
        place: `(state, evidence, new) -> Placement`; by default beside the nearest embedded item. The
            root is for an item that fits nothing.
        status: `(state, evidence) -> Status`.
        prepare: `(key, inputs) -> items`: work that answers do not change, shared by all participants
            and never checkpointed. By default, `items` are the `Inputs`.
        propose_screens: `(key, state, evidence, request) -> screens`, best first. The study drops those
            that the request does not allow, and fills up with triplets from `propose`, or with checks of
            the tree's leaves.
        reads_stated: whether it learns from `evidence.stated`. Then `update` is also called for statements
            alone; otherwise they come as implied rows of `evidence.answers`. They hold either way.
        lapse_fits: `(state, evidence) -> [participants, rates]`, each one's log-likelihood at each lapse rate
            of `core.lapses.RATES`. By default, reliability is found from `predict` on held-out answers.
    """

    init: Callable[[PRNGKeyArray, Any], State]
    update: Callable[[PRNGKeyArray, State, Evidence], State]
    propose: Callable[[PRNGKeyArray, State, Evidence, Request], Triplets]
    tree: Callable[[State, Evidence], Tree]
    embed: Callable[[State, Evidence, Inputs | None], Float[np.ndarray, "items dim"]]
    predict: Callable[[State, Evidence, Triplets, bool], Float[np.ndarray, "rows 3"]] | None = None
    forecast: Callable[[State, Evidence, Triplets, bool], Float[np.ndarray, "rows 3"]] | None = None
    place: Callable[[State, Evidence, Inputs], Placement] | None = None
    status: Callable[[State, Evidence], Status] = lambda state, evidence: Status()
    prepare: Callable[[PRNGKeyArray, Inputs], Any] = lambda key, inputs: inputs
    propose_screens: Callable[[PRNGKeyArray, State, Evidence, ScreenRequest], list[Screen]] | None = None
    reads_stated: bool = False
    lapse_fits: Callable[[State, Evidence], Float[np.ndarray, "participants rates"]] | None = None


def by_position(
    probability: Callable[[Triplets, Bool[np.ndarray, " rows"]], Float[np.ndarray, " rows"]],
    shown: Triplets,
    anchored: bool,
) -> Float[np.ndarray, "rows 3"]:
    """Each position's probability of being chosen, from the probability of an answer."""
    choices = np.tile(np.arange(3), len(shown))
    answers = in_answer_order(np.repeat(shown, 3, axis=0), choices, anchored)
    chances = (probability(answers, np.full(len(answers), anchored)) * (choices >= anchored)).reshape(-1, 3)
    return chances / chances.sum(axis=1, keepdims=True)


def host_rng(key: PRNGKeyArray) -> np.random.Generator:
    """A NumPy generator from a JAX key, for draws whose shapes change too often to compile."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))
