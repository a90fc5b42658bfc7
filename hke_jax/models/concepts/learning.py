"""The host's side of the model of concepts: room for more leaves, and learning many answers in stages."""

import functools
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from hke_jax.bars import report_progress
from hke_jax.core.lapses import RATES
from hke_jax.models.compiling import LARGE, LEAST, SOME, compiled, rehearse
from hke_jax.models.concepts import changes, gains, inference
from hke_jax.models.concepts.grain import finer_count
from hke_jax.models.concepts.observations import People
from hke_jax.models.concepts.observing import observed
from hke_jax.models.concepts.readout import Readout, read
from hke_jax.models.concepts.revising import MANY, steps_for_all, unplaced, with_founders
from hke_jax.models.concepts.state import NEVER, Items, Leaves, Params, State
from hke_jax.models.concepts.trees.posterior import widened
from hke_jax.models.features import MOST_LEAVES, Prepared
from hke_jax.models.forecasts import shared_rows
from hke_jax.models.padding import fine_bucket, in_chunks, padded
from hke_jax.models.strategy import Evidence
from hke_jax.screens.answers import Answers
from hke_jax.screens.kinds.triplet import ANCHORED, FORCED
from hke_jax.screens.marking import AnyArray

MOST_FORCED = 16_384
_LEAST_STAGE, _ANSWERS_A_STEP, _MOST_STEPS = 100, 64, 12
# Among `MANY` items an answer changes less, so a stage and a step take this many times as many.
_STRIDE = 16
# A step then takes long to compile, so the slots have few sizes.
_LARGE_SLOTS = (192, 384, 768, 1280, 2048, 3072)
# The sampler moves this many subtrees for each new triplet.
_MOVES_A_TRIPLET = 12.0
# A program that only asks, or answers by itself, has moved on within this time.
_IDLE_SECONDS = 1.0

_NO_ITEMS = Items._make(np.zeros(0) for _ in Items._fields)

_init = compiled(inference.first_state, LEAST, static_argnames="capacity")
_first_step = compiled(inference.first_step, LEAST)
# The shapes for which this process has taken a first step, and a full one.
_started, _full_steps = set[tuple[int, ...]](), set[tuple[int, ...]]()


class Concepts(NamedTuple):
    """The model's state, with what it has learned from.

    Attributes:
        model: without its items, which are never checkpointed.
        learned: the forced answers.
        forecasts: the probability given to each of them before it was learned.
        counts: the numbers of screens, of labels on sorts, and of steps taken.
        group_ids: the identity of the stated group for each row of `Names`.
    """

    model: State
    learned: Int[np.ndarray, "rows 3"]
    forecasts: Float[np.ndarray, " rows"]
    counts: Int[np.ndarray, " 3"]
    group_ids: Int[np.ndarray, " names"]

    def state(self, items: Prepared) -> State:
        return self.model._replace(items=items.graph)

    def readout(self, items: Prepared, params: Params) -> Readout:
        return Readout(self.state(items), items.inputs.size, params)

    def shape(self, items: Prepared) -> tuple[int, ...]:
        return *items.graph.points.shape, self.model.slots


def _on_host(state: State) -> State:
    return jax.device_get(state._replace(items=_NO_ITEMS))


def _slots(leaves: int, items: int) -> int:
    wanted = int(leaves + min(leaves // 4, 64 + leaves // 16) + 24)
    if items >= MANY:
        return next((each for each in _LARGE_SLOTS if each >= wanted), MOST_LEAVES)
    return min(fine_bucket(wanted, 64), MOST_LEAVES)


def _grown(state: State, leaves: int, items: int) -> State:
    """With more slots, if this many leaves would leave few free."""
    if leaves + leaves // 16 + 8 <= state.slots or state.slots == MOST_LEAVES:
        return state
    slots, blank = _slots(leaves, items), (0, 0, NEVER, NEVER, -1)
    longer = (
        padded(np.asarray(each) - fill, slots) + fill for each, fill in zip(state.leaves, blank, strict=True)
    )
    shortlists: AnyArray = np.where(state.beliefs.leaves == state.slots - 1, slots - 1, state.beliefs.leaves)
    return state._replace(
        beliefs=state.beliefs._replace(leaves=shortlists),
        leaves=Leaves(*longer),
        trees=widened(state.trees, slots),
    )


def _carried_over(
    state: State, old_ids: Int[np.ndarray, " names"], ids: Int[np.ndarray, " names"], people: People
) -> State:
    """With the leaves' names in the new numbering, and a lapse rate for each slot for a person."""
    rows = {identity: row for row, identity in enumerate(ids.tolist())}
    name = np.array([rows.get(identity, 0) for identity in old_ids.tolist()])[state.leaves.name]
    known, slips = np.asarray(people.known_lapse), state.slips
    lapses: AnyArray = np.where(
        known > 0, known, np.r_[slips.lapses, np.full(len(known), slips.overall)][: len(known)]
    )
    fits: AnyArray = np.zeros((len(known), len(RATES)))
    slips = slips._replace(lapses=lapses, fits=fits)
    return state._replace(leaves=state.leaves._replace(name=name), slips=slips)


def _stepped(
    key: PRNGKeyArray,
    concepts: Concepts,
    evidence: Evidence,
    forced: Answers,
    params: Params,
    least: int,
    most: int,
) -> Concepts:
    """From `least` to `most` steps, while leaves are about to change; more while any item is unplaced."""
    size = evidence.items.inputs.size

    def jit(stage: inference.Stage) -> inference.Stage:
        return compiled(stage, LARGE if size >= MANY and stage is not inference.sample_tree else SOME)

    for step in range(1, _MOST_STEPS + 1):
        _full_steps.add(concepts.shape(evidence.items))
        state = _grown(concepts.state(evidence.items), len(np.unique(concepts.model.beliefs.home)), size)
        said, groups = observed(evidence, forced, state, concepts.counts[2])
        state = _carried_over(state, concepts.group_ids, evidence.stated.id[groups], said.people)
        if size >= MANY and step == 1:
            state = with_founders(state, said, evidence.labelled.size - concepts.counts[1])
        state, _ = inference.update(jax.random.fold_in(key, step), state, said, params, jit)
        state = _on_host(state)
        concepts = concepts._replace(
            model=state, counts=np.add(concepts.counts, [0, 0, 1]), group_ids=evidence.stated.id[groups]
        )
        is_over = step >= most or (step >= least and not changes.is_due(state, params))
        if is_over and not len(unplaced(state, size)):
            break
    return concepts


def forecast(
    state: State, rows: Int[np.ndarray, "rows 3"], anchored: Bool[np.ndarray, " rows"]
) -> Float[np.ndarray, " rows"]:
    """The probability of each forced answer, given as `a, b, odd` or `anchor, near, far`."""
    kinds = np.where(anchored, ANCHORED, FORCED)
    return in_chunks(lambda *chunk: read(gains.triplet_answers, state, *chunk)[:, 2], 256, rows, kinds)


def _rehearse_choosing(readout: Readout) -> None:
    none = np.zeros((0, 3), int)
    _ = readout.doubts, readout.triplet_gains(none, FORCED), forecast(readout.state, none, np.zeros(0, bool))


def first_concepts(key: PRNGKeyArray, items: Prepared, params: Params, leaves: int | None = None) -> Concepts:
    """From the features alone. What will read the result compiles meanwhile."""
    none, root = Answers.of([]), np.zeros(1, int)
    evidence, groups = Evidence(items, none), padded(items.groups(leaves), len(items.graph.present))
    slots = _slots(groups.max() + 1, items.inputs.size)
    state = _on_host(_init(key, items.graph, groups, slots - 1, params))
    state = _carried_over(
        state, root, root, observed(evidence, none, state._replace(items=items.graph), 0)[0].people
    )
    concepts = Concepts(state, none.triplets, np.zeros(0), np.zeros(3, int), root)
    if concepts.shape(items) not in _started:
        _started.add(concepts.shape(items))
        rehearse(functools.partial(_rehearse_choosing, concepts.readout(items, params)))
        if items.inputs.size >= MANY:  # The first steps take long enough to hide most of that compilation.
            rehearse_step(key, concepts, evidence, params)
    for step in range(max(2, steps_for_all(items.inputs.size, slots))):
        said, _ = observed(evidence, none, state := concepts.state(items), step)
        state = _on_host(_first_step(jax.random.fold_in(key, step + 1), state, said.revised))
        concepts = concepts._replace(model=state, counts=np.array([0, 0, step + 1]))
    return concepts


def rehearse_step(key: PRNGKeyArray, concepts: Concepts, evidence: Evidence, params: Params) -> None:
    """Compiles the step while a person answers, unless the answers come at once."""

    def step() -> None:
        if concepts.shape(evidence.items) not in _full_steps:
            stepped = _stepped(
                key, concepts, evidence, Answers.of(concepts.learned[-MOST_FORCED:]), params, 1, 1
            )
            _rehearse_choosing(stepped.readout(evidence.items, params))

    if concepts.shape(evidence.items) not in _full_steps:
        rehearse(step, _IDLE_SECONDS)


def learn(
    key: PRNGKeyArray, concepts: Concepts, evidence: Evidence, answers: Answers, params: Params
) -> Concepts:
    """Learns these forced `answers`, and the screens, labels and statements of `evidence`.

    Many new answers are learned in growing stages, so that the first do not freeze a poor guess.
    """
    screens, labelled, stride = evidence.screens, evidence.labelled, 1
    if evidence.items.inputs.size >= MANY:
        stride, beliefs = _STRIDE, concepts.model.beliefs
        if count := finer_count(evidence, len(np.unique(beliefs.home)), int(beliefs.is_judged.sum())):
            concepts = first_concepts(key, evidence.items, params, count)
    totals = np.array([answers.size, screens.size, labelled.size])
    known = np.minimum([shared_rows(concepts.learned, answers), *concepts.counts[:2]], totals)
    while True:
        ends = np.minimum(known + np.maximum(stride * _LEAST_STAGE, known // 5), totals)
        new, forecasts = answers.take(slice(known[0], ends[0])), concepts.forecasts[: known[0]]
        if new.size:
            forecasts = np.r_[forecasts, forecast(concepts.state(evidence.items), new.triplets, new.anchored)]
        part = evidence._replace(screens=screens.take(slice(ends[1])), labelled=labelled.take(slice(ends[2])))
        triplets, work = (
            new.size + np.sum(screens.examples[known[1] : ends[1]] == 0),
            (ends - known) @ [4, 2, 0.5],
        )
        # With no new answer, a statement has changed, and may have changed anything.
        moves = (
            np.clip(_MOVES_A_TRIPLET * triplets, _MOVES_A_TRIPLET, params.tree.moves)
            if work
            else params.tree.moves
        )
        least = int(min(1 + work // (stride * _ANSWERS_A_STEP), 2)) if work else 2
        most = least + (stride == 1) if work else _MOST_STEPS
        stage = params._replace(tree=params.tree._replace(moves=float(moves)))
        key = jax.random.fold_in(key, int(ends.sum()))
        forced = answers.take(slice(max(ends[0] - MOST_FORCED, 0), ends[0]))
        concepts = _stepped(key, concepts, part, forced, stage, least, most)
        concepts = concepts._replace(
            learned=answers.triplets[: ends[0]],
            forecasts=forecasts,
            counts=np.r_[ends[1:], concepts.counts[2]],
        )
        if np.array_equal(known := ends, totals):
            return concepts
        report_progress(int(known.sum()), int(totals.sum()))
