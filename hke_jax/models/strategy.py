"""The seam between a study and a way of asking and learning."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from hke_jax.data.inputs import Inputs
from hke_jax.data.stated import Stated
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.answers import Answers, Triplets, has_three_items, in_answer_order, question_keys
from hke_jax.screens.clock import Clock
from hke_jax.screens.evidence import Labelled, ScreenAnswers
from hke_jax.screens.kinds.triplet import TRIPLET_KINDS
from hke_jax.screens.screen import Screen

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
        screens: the answers to triplet screens and checks, in full.
        labelled: the labels that were given on sorts.
        clock: the reading clock.
        stated: the groups that people have named or made, and the items that they have put in them.
        programs: the participant numbers whose answers are model-labelled.
    """

    items: Any
    answers: Answers
    crowd: Crowd | None = None
    screens: ScreenAnswers = ScreenAnswers.none()
    stated: Stated = Stated.none()
    programs: tuple[int, ...] = ()
    labelled: Labelled = Labelled.none()
    clock: Clock = Clock.of_pictures(0)


class Request(NamedTuple):
    """A call for screens.

    Attributes:
        size: the number wanted.
        kinds: those allowed. `propose` gets one kind of triplet.
        askable: the items that may be shown.
        seen: `question_keys` of the triplets that must not come again.
        pending: screens that are out and not yet answered, or were lately skipped.
        clock: what each act takes the person who is asked.
        pool: the only triplets that may be asked; None allows any.
        participant: that person's number in the evidence, or -1 before their first answer.
    """

    size: int
    kinds: tuple[str, ...]
    askable: Bool[np.ndarray, " items"]
    seen: Int[np.ndarray, " seen"]
    pending: list[Screen]
    clock: Clock
    pool: Triplets | None = None
    participant: int = -1

    @property
    def anchored(self) -> bool:
        """Whether a triplet's first item is an anchor."""
        return self.kinds == ("anchored",)

    @property
    def pending_triplets(self) -> Triplets:
        return np.array([each.items for each in self.pending if each.kind in TRIPLET_KINDS], int).reshape(
            -1, 3
        )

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


class Placement(NamedTuple):
    """Where new items go in a tree, and the probability that they belong there (NaN if unknown).

    The root, node 0, is for an item that fits nothing.
    """

    node: Int[np.ndarray, " items"]
    confidence: Float[np.ndarray, " items"]


class _Progress(NamedTuple):
    lapse_rate: float = np.nan
    settled: bool = False


class Status(_Progress):
    """What a strategy knows of its own progress. It unpacks into the first two; NaN is unknown.

    Attributes:
        lapse_rate: the estimated share of answers that are given at random.
        settled: whether more answers are unlikely to change the tree.
        accuracy: the estimated percentage of items that are labelled right.
        gain: the points that ten more minutes of answers would add to that.
        lapse_fits: each participant's log-likelihood at each lapse rate of `core.lapses.RATES`. Without it,
            reliability is found from forecasts of held-out answers.
        reliability: in `Study.status`, the share of the participant's answers that are not given at random:
            from 0, no better than chance, to 1.
    """

    accuracy = gain = reliability = np.nan
    lapse_fits: Float[np.ndarray, "participants rates"] | None = None

    def __new__(cls, lapse_rate: float = np.nan, settled: bool = False, **estimates: Any) -> Self:
        status = super().__new__(cls, lapse_rate, settled)
        vars(status).update(estimates)
        return status

    def having(self, **estimates: Any) -> "Status":
        return Status(*self, **(vars(self) | estimates))

    def __repr__(self) -> str:
        shown = ("lapse_rate", "settled", "reliability", "accuracy", "gain")
        return f"Status({', '.join(f'{name}={getattr(self, name)}' for name in shown)})"


OwnFits = Callable[[Answers], Float[np.ndarray, "2 rates"]]


class Strategy(NamedTuple):
    """Pure functions over an immutable state, as an optax transformation is.

    Attributes:
        init: `(key, items) -> state`, before any answer.
        update: `(key, state, evidence) -> state`. Any number of the answers may be new.
        propose: `(key, state, evidence, request) -> questions`, best first. The study drops those that
            the request does not allow, and fills up with random ones.
        tree: `(state, evidence) -> Tree`, with any suggested nodes. A node whose `id` is that of a stated
            group is taken for that group; the study finds the others by their items.
        embed: `(state, evidence, new) -> [items, dim]`, of the study's own items if `new` is None. For new
            ones it may give None, and leave them to the study's classifier.
        predict: `(state, evidence, questions, anchored) -> [questions, 3]`; by default from the embedding.
        forecast: `(state, evidence, screens) -> [shown] for each`: each item's probability of being marked
            or, on a sort, of not keeping its first offer. It is stored with each screen as it is asked. By
            default, and for a screen that gets None, it comes from `predict` and the tree's confidence.
        place: `(state, evidence, new) -> Placement`; by default by the study's classifier or, for a
            network on pixels, beside the nearest embedded item. The root is for an item that fits nothing.
        status: `(state, evidence) -> Status`.
        prepare: `(key, inputs) -> items`: work that answers do not change, shared by all participants
            and never checkpointed. By default, `items` are the `Inputs`.
        propose_screens: `(key, state, evidence, request) -> screens`, best first. The study drops those
            that the request does not allow, and fills up with triplets from `propose`, or with screens
            drawn from the tree.
        reads_stated: whether it learns from `evidence.stated`. Then `update` is also called for statements
            alone; otherwise they come as implied rows of `evidence.answers`. They hold either way.
        adapts: whether the study may train the features. Then `evidence.items` may be prepared anew from
            others of the same shape, and `update` is called with the state so far.
        redrawn: `(state, like) -> state`, for a strategy that can learn on a working set. Item `i` has given
            way to one that resembles the former item `like[i]`, or has stayed if that is `i`.
        own_fits: `(state, evidence) -> fits`, where `fits(answers)` gives the log-likelihood of one person's
            forced answers at each lapse rate, by this model and by one of their own. Without it, or where it
            gives None, the study learns a whole model for each person whose reliability is in doubt.
        version: raise it when a state's meaning changes, so that no earlier checkpoint is restored.
    """

    init: Callable[[PRNGKeyArray, Any], State]
    update: Callable[[PRNGKeyArray, State, Evidence], State]
    propose: Callable[[PRNGKeyArray, State, Evidence, Request], Triplets]
    tree: Callable[[State, Evidence], Tree]
    embed: Callable[[State, Evidence, Inputs | None], Float[np.ndarray, "items dim"] | None]
    predict: Callable[[State, Evidence, Triplets, bool], Float[np.ndarray, "rows 3"]] | None = None
    forecast: (
        Callable[[State, Evidence, Sequence[Screen]], Sequence[Float[np.ndarray, " shown"] | None]] | None
    ) = None
    place: Callable[[State, Evidence, Inputs], Placement] | None = None
    status: Callable[[State, Evidence], Status] = lambda state, evidence: Status()
    prepare: Callable[[PRNGKeyArray, Inputs], Any] = lambda key, inputs: inputs
    propose_screens: Callable[[PRNGKeyArray, State, Evidence, Request], list[Screen]] | None = None
    reads_stated: bool = False
    version: int = 1
    adapts: bool = False
    redrawn: Callable[[State, Int[np.ndarray, " items"]], State] | None = None
    own_fits: Callable[[State, Evidence], OwnFits | None] = lambda state, evidence: None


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


def triplet_forecasts(
    predict: Callable[[Triplets, bool], Float[np.ndarray, "rows 3"]],
    screens: Sequence[Screen],
    known: Sequence[Float[np.ndarray, " shown"] | None] | None = None,
) -> list[Float[np.ndarray, " shown"] | None]:
    """The `known` forecasts, and one from `predict` for each triplet that has none."""
    forecasts = list(known or [None] * len(screens))
    for kind in TRIPLET_KINDS.values():
        if rows := [
            row for row, each in enumerate(screens) if each.kind == kind.name and forecasts[row] is None
        ]:
            chosen = predict(np.array([screens[row].items for row in rows]), bool(kind.anchors))
            for row, marked in zip(rows, chosen[:, [0, 2, 1]] if kind.anchors else chosen, strict=True):
                forecasts[row] = marked
    return forecasts


def host_rng(key: PRNGKeyArray) -> np.random.Generator:
    """A NumPy generator from a JAX key, for draws whose shapes change too often to compile."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))
