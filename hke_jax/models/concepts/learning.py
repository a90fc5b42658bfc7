"""The host's side of the model of concepts: padding, growth, and learning many answers in stages."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from hke_jax.core.lapses import RATES
from hke_jax.data.stated import NO_GROUP, Stated
from hke_jax.models.compiling import compiled
from hke_jax.models.concepts import seating
from hke_jax.models.concepts.pure import model
from hke_jax.models.concepts.pure.answerers import Answerers
from hke_jax.models.concepts.pure.checks import Checks
from hke_jax.models.concepts.pure.placements import Placements
from hke_jax.models.concepts.pure.state import Data, Params, State
from hke_jax.models.concepts.pure.structure import reseated
from hke_jax.models.concepts.pure.trees import widened
from hke_jax.models.concepts.pure.triplets import Triplets
from hke_jax.models.concepts.readout import Readout
from hke_jax.models.features import MOST_LEAVES, Prepared
from hke_jax.models.forecasts import shared_rows
from hke_jax.models.padding import bucket, fine_bucket, padded
from hke_jax.models.progress import report_progress
from hke_jax.models.strategy import Evidence
from hke_jax.screens.answers import Answers
from hke_jax.screens.evidence import ScreenAnswers
from hke_jax.screens.kinds.triplet import ALIKE, ANCHORED, FORCED, FREE, TIED

MOST_FORCED = 16_384
_LEAST_STAGE = 100
# A small study takes as many steps as add up to this work, in items times slots.
_CHEAP_WORK, _MOST_STEPS = 300_000, 4
_FORECASTS_AT_ONCE = 1024
_LEAST_PEOPLE = 512

_init = compiled(model.init, static_argnames=("capacity", "people"))
_step = compiled(model.step)
_reseat = compiled(reseated)
_predict = compiled(model.predict_answers)


class Concepts(NamedTuple):
    """The model's state, with what it has learned from.

    Attributes:
        learned: the forced answers.
        forecasts: the probability given to each of them before it was learned.
        screens: the number of screens.
        pinned: the identity of the stated group to which each item is pinned, or `NO_GROUP`.
    """

    model: State
    learned: Int[np.ndarray, "rows 3"]
    forecasts: Float[np.ndarray, " rows"]
    screens: int
    pinned: Int[np.ndarray, " items"]


def _with_room(items: int, shown: Int[np.ndarray, "rows positions"], *columns: np.ndarray) -> list[jax.Array]:
    """Answers' columns, padded to one of few sizes, since each size compiles the whole step again."""
    size = 512 if items <= 256 else 2048
    while size < len(shown):
        size *= 4
    return jax.device_put([padded(shown + 1, size) - 1, *(padded(column, size) for column in columns)])


class _Said(NamedTuple):
    """Statements in the model's terms."""

    placements: Placements
    nesting: Int[np.ndarray, "rows 3"]

    @classmethod
    def nothing(cls, items: Prepared) -> Self:
        return cls(Placements.none(len(items.groups)), np.zeros((0, 3), int))


def _data(
    items: Prepared, answers: Answers, screens: ScreenAnswers, said: _Said, programs: Sequence[int] = ()
) -> Data:
    checks, free = screens.take(screens.examples > 0), screens.take(screens.examples == 0)
    forced, marks = answers.take(slice(-MOST_FORCED, None)), free.marked.sum(axis=1)
    given, stated = (
        np.select([marks == 0, marks == 3], [ALIKE, TIED], free.marked.argmax(axis=1)),
        len(said.nesting),
    )
    rows = np.r_[said.nesting, forced.triplets, free.items[:, :3]]
    kinds = np.r_[
        np.full(stated, FORCED), np.where(forced.anchored, ANCHORED, FORCED), np.full(free.size, FREE)
    ]
    certain = np.r_[np.ones(stated, bool), forced.implied, np.zeros(free.size, bool)]
    apparent_odd = np.where(certain, -1, items.odd_by_appearance(rows, kinds == ANCHORED))
    given = np.r_[np.full(stated + forced.size, 2), given]
    # Slot 0 is nobody's, for statements and padding.
    person = np.r_[np.zeros(stated, int), forced.participant + 1, free.participant + 1]
    counts = np.bincount(np.r_[person[~certain], checks.participant + 1])
    answered = padded(
        counts > 0, bucket(max(len(counts), int(person.max(initial=0)) + 1), least=_LEAST_PEOPLE)
    )
    answerers = Answerers.of(answered, np.isin(np.arange(len(answered)) - 1, programs))
    triplets = _with_room(items.inputs.size, rows, kinds, given, apparent_odd, certain, person)
    of_checks = _with_room(
        items.inputs.size, checks.items, checks.examples, checks.marked, checks.participant + 1
    )
    return Data(items.graph, Checks(*of_checks), Triplets(*triplets), said.placements, answerers)


def _capacity(leaves: int) -> int:
    return min(fine_bucket(leaves + leaves // 4 + 24, 64), MOST_LEAVES)


def _grown(state: State, more: int = 0) -> State:
    """With more slots, if new leaves might soon find none."""
    leaves, slots = int(np.count_nonzero(state.sizes)) + more, len(state.sizes)
    if leaves + leaves // 16 + 8 <= slots or slots == MOST_LEAVES:
        return state

    def longer(values: jax.Array) -> jax.Array:
        return jax.device_put(padded(np.asarray(values), _capacity(leaves)))

    splits = state.splits
    return state._replace(
        trees=widened(state.trees, _capacity(leaves)),
        merges=jax.tree.map(longer, state.merges),
        splits=type(splits)(*splits[:3], *map(longer, splits[3:])),
        centres=longer(state.centres),
        sizes=longer(state.sizes),
        grain=longer(state.grain),
        grain_record=longer(state.grain_record),
    )


def _obeying(concepts: Concepts, items: Prepared, stated: Stated) -> tuple[Concepts, _Said]:
    """With a leaf for each stated concept, and the newly placed items moved there."""
    size = items.inputs.size
    if stated.is_empty:
        return concepts._replace(pinned=np.full(size, NO_GROUP)), _Said.nothing(items)
    readout, points = Readout(concepts.model, size), np.asarray(items.graph.points)[:size]
    seats = seating.seated(stated, concepts.pinned, readout, points)
    state, moved = concepts.model, np.flatnonzero(seats.home != readout.home)
    if len(moved):
        state = _grown(state, len(np.setdiff1d(seats.home, readout.home)))
        state = _reseat(state, padded(seats.home + 1, len(state.age)) - 1)
    placements = jax.tree.map(
        lambda values: padded(values, len(state.age)), seating.placements(stated, seats.pinned)
    )
    pinned = np.where(seats.pinned == NO_GROUP, NO_GROUP, stated.id[seats.pinned])
    said = _Said(jax.device_put(placements), seating.nesting_triplets(stated, seats, readout.certainty))
    return concepts._replace(model=state, pinned=pinned), said


def _stepped(key: PRNGKeyArray, state: State, data: Data, params: Params, wanted: int) -> State:
    """At least half of the steps wanted, and the rest while leaves still merge, split or are founded."""
    if len(state.lapses) != (people := len(data.answerers.outlier)):
        state = state._replace(
            lapses=jax.device_put(np.full(people, state.lapse, np.float32)),
            lapse_fits=jax.device_put(np.zeros((people, len(RATES)), np.float32)),
        )
    most = min(max(wanted, _CHEAP_WORK // (len(state.age) * len(state.sizes))), _MOST_STEPS)
    for number in range(1, most + 1):
        state, info = _step(jax.random.fold_in(key, number), _grown(state), data, params)
        if 2 * number >= most and not any(jax.device_get(info)):
            break
    return state


def first_concepts(key: PRNGKeyArray, items: Prepared, params: Params) -> Concepts:
    """From the features alone."""
    none = Answers.of([])
    state = _init(
        key, items.graph, items.groups, _capacity(int(items.groups.max()) + 1), params, _LEAST_PEOPLE
    )
    data = _data(items, none, ScreenAnswers.none(), _Said.nothing(items))
    unpinned = np.full(items.inputs.size, NO_GROUP)
    return Concepts(_stepped(key, state, data, params, 2), none.triplets, np.zeros(0), 0, unpinned)


def lapse_fits(concepts: Concepts) -> Float[np.ndarray, "people rates"]:
    """By participant number."""
    return np.asarray(concepts.model.lapse_fits)[1:]


def forecast(
    concepts: Concepts, rows: Int[np.ndarray, "rows 3"], anchored: Bool[np.ndarray, " rows"]
) -> Float[np.ndarray, " rows"]:
    """The probability of each forced answer, given as `a, b, odd` or `anchor, near, far`."""
    kinds, found = np.where(anchored, ANCHORED, FORCED), [np.zeros(0)]
    for start in range(0, len(rows), _FORECASTS_AT_ONCE):
        chunk = (
            padded(column[start : start + _FORECASTS_AT_ONCE], _FORECASTS_AT_ONCE) for column in (rows, kinds)
        )
        found.append(np.asarray(_predict(concepts.model, *chunk))[:, 2])
    return np.concatenate(found)[: len(rows)]


def learn(
    key: PRNGKeyArray,
    concepts: Concepts,
    evidence: Evidence,
    answers: Answers,
    params: Params,
) -> Concepts:
    """Learns these forced `answers`, and the screens and statements of `evidence`.

    Many new answers are learned in growing stages, so that the first do not freeze a poor guess.
    """
    items, screens = evidence.items, evidence.screens
    known, told = shared_rows(concepts.learned, answers), min(int(concepts.screens), screens.size)
    while True:
        before = concepts.model
        concepts, said = _obeying(concepts, items, evidence.stated)
        end, last = (
            min(done + max(_LEAST_STAGE, done // 5), each.size)
            for done, each in ((known, answers), (told, screens))
        )
        new = answers.take(slice(known, end))
        forecasts = np.r_[concepts.forecasts[:known], forecast(concepts, new.triplets, new.anchored)]
        data = _data(items, answers.take(slice(end)), screens.take(slice(last)), said, evidence.programs)
        steps = 1 + (new.size + 2 * (last - told)) // 64
        moves = np.clip(12.0 * (new.size + np.sum(screens.examples[told:last] == 0)), 12, params.tree.moves)
        if concepts.model is not before:
            steps, moves = _MOST_STEPS, params.tree.moves
        stage_params = params._replace(tree=params.tree._replace(moves=float(moves)))
        key = jax.random.fold_in(key, end + last)
        state = _stepped(key, concepts.model, data, stage_params, steps)
        concepts = Concepts(state, answers.triplets[:end], forecasts, last, concepts.pinned)
        known, told = end, last
        if (known, told) == (answers.size, screens.size):
            return concepts
        report_progress(known + told, answers.size + screens.size)
