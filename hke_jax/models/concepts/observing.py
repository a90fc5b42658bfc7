"""A study's evidence as the model's `Observations`, padded to one of few sizes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from hke_jax.core.lapses import OUTLIERS
from hke_jax.data.stated import Stated
from hke_jax.models.concepts.asking.exemplars import best_by_group
from hke_jax.models.concepts.observations import (
    NAMED_TOGETHER,
    Checks,
    Labels,
    Names,
    Observations,
    People,
    Triplets,
)
from hke_jax.models.concepts.programs import reviewed
from hke_jax.models.concepts.revising import MANY, revised
from hke_jax.models.concepts.state import State
from hke_jax.models.features import Prepared
from hke_jax.models.padding import bucket, padded
from hke_jax.models.strategy import Evidence
from hke_jax.screens.answers import Answers
from hke_jax.screens.kinds.triplet import ALIKE, ANCHORED, FORCED, FREE, TIED

# The first slots for people stand for what is certain, for what a person saw in a group and let pass, and for
# another model's guesses. These are their lapse rates.
_KNOWN_LAPSES = (1e-5, 0.02, 0.5)
_CERTAIN, _SEEN, _HINTED = range(3)
FIRST_PERSON = len(_KNOWN_LAPSES)
_UNDIVIDED = 30.0
_DRAWS_A_LEAF = 2


def _with_room(least: int, record: Any) -> Any:
    """Each size compiles the step again, and padding costs little, so sizes grow fourfold."""
    size = least
    while size < len(record.items):
        size *= 4
    rest = (padded(column, size) for column in record[1:])
    return type(record)(padded(record.items + 1, size) - 1, *rest)


def _labels(evidence: Evidence) -> Labels:
    """Those of statements, and then those of sorts. `name` is a group of `Stated`."""
    stated, given = evidence.stated, evidence.labelled.take(evidence.labelled.group > 0)
    checks = evidence.screens.take(evidence.screens.examples > 0)
    if evidence.programs:
        amended = reviewed(evidence).group[given.item]
        given = given._replace(group=np.where(amended >= 0, amended, given.group))
    by_people, count = given.take(~np.isin(given.participant, evidence.programs)), len(stated.id)
    keys = by_people.item * count + by_people.group
    rows = []
    for slot, groups in enumerate((stated.group_of_item, stated.seen_in, stated.hinted_in)):
        items = np.flatnonzero(groups > 0)
        if slot == _SEEN:
            # What a sort or a check has said already does not count twice.
            is_new = ~np.isin(items * count + groups[items], keys) & ~np.isin(
                items, checks.items[~checks.is_example]
            )
            items = items[is_new]
        rows.append((items, np.full(len(items), slot), groups[items], np.zeros(len(items), bool)))
    rows.append((given.item, given.participant + FIRST_PERSON, given.group, given.group == given.first_offer))
    items, person, name, stood = map(np.concatenate, zip(*rows, strict=True))
    is_exception = (person == _CERTAIN) & np.isin(items, np.flatnonzero(stated.is_moved))
    return Labels(items[:, None], np.ones((len(items), 1)), person, name, stood, is_exception)


def _used_groups(stated: Stated, labels: Labels) -> Int[np.ndarray, " names"]:
    """The groups that hold a labelled item, in their order. They are the rows of `Names`."""
    is_used = np.isin(np.arange(len(stated.id)), np.r_[0, labels.name])
    for group in range(len(is_used) - 1, 0, -1):
        is_used[stated.parent[group]] |= is_used[group]
    return np.flatnonzero(is_used)


def _names(stated: Stated, groups: Int[np.ndarray, " names"], items: Prepared, least: int) -> Names:
    together = np.select([stated.is_inner, stated.is_undivided], [0, _UNDIVIDED], NAMED_TOGETHER)[groups]
    parent = np.r_[-1, np.searchsorted(groups, stated.parent[groups[1:]])]
    points = items.name_points(stated)[groups]
    return Names(*(padded(each, bucket(len(groups), least)) for each in (parent, together, points)))


def _nesting(stated: Stated, labels: Labels, state: State) -> Int[np.ndarray, "rows 3"]:
    """Rows of `a, b, odd` that say which leaves lie together in each stated group that has several."""
    item, rng, rows = labels.items[:, 0], np.random.default_rng(0), [np.zeros((0, 3), int)]
    home, certainty = np.asarray(state.beliefs.home)[item], np.asarray(state.beliefs.certainty)[item]
    surest = best_by_group(home, certainty * (labels.person != _HINTED), 1, state.slots)
    item, group = item[surest[surest >= 0]], labels.name[surest[surest >= 0]]
    under = np.eye(len(stated.id), dtype=bool)[:, group]
    for each in range(len(under) - 1, 0, -1):
        under[stated.parent[each]] |= under[each]
    for each in np.flatnonzero(under.sum(axis=1) > 1)[1:]:
        beside = under[stated.parent[each]] & ~under[each] & (group != stated.parent[each])
        outside = item[beside if beside.any() else ~under[each] & ~stated.is_inner[group]]
        for _ in range(_DRAWS_A_LEAF * (len(outside) > 0)):
            ring = rng.permutation(item[under[each]])
            rows.append(np.c_[ring, np.roll(ring, 1), rng.choice(outside, len(ring))])
    return np.concatenate(rows)


def _triplets(evidence: Evidence, forced: Answers, nesting: Int[np.ndarray, "rows 3"]) -> Triplets:
    free, stated = evidence.screens.take(evidence.screens.examples == 0), np.ones(len(nesting), int)
    marks, items = free.marked.sum(axis=1), np.r_[nesting, forced.triplets, free.items[:, :3]]
    of_forced = np.where(forced.implied, _CERTAIN, forced.participant + FIRST_PERSON)
    person = np.r_[_SEEN * stated, of_forced, free.participant + FIRST_PERSON]
    kind = np.r_[FORCED * stated, np.where(forced.anchored, ANCHORED, FORCED), np.full(free.size, FREE)]
    of_free = np.select([marks == 0, marks == 3], [ALIKE, TIED], free.marked.argmax(axis=1))
    apparent_odd = np.where(
        person < FIRST_PERSON, -1, evidence.items.odd_by_appearance(items, kind == ANCHORED)
    )
    answer = np.r_[np.full(len(items) - free.size, 2), of_free]
    return Triplets(items, np.ones(items.shape), person, kind, answer, apparent_odd)


def _giving_way(kinds: Sequence[Any], is_program: Bool[np.ndarray, " people"], size: int) -> list[Any]:
    """A program repeats its mistakes. All it says of an item counts as two answers, until a person's."""
    counts = np.zeros((2, size + 1))
    for each in kinds:
        judged = np.where(each.is_judged, each.items, -1) if isinstance(each, Checks) else each.items
        np.add.at(counts, (1 * is_program[each.person, None], judged), 1)
    share = (counts[0] == 0) / (counts[1] / 2).clip(1)
    return [
        each._replace(weight=np.where(is_program[each.person, None], share[each.items], 1)) for each in kinds
    ]


def observed(
    evidence: Evidence, forced: Answers, state: State, turn: int
) -> tuple[Observations, Int[np.ndarray, " names"]]:
    """Also returns the group of `Stated` for each row of `Names`. `turn` counts the steps taken."""
    items, stated, labels = evidence.items, evidence.stated, _labels(evidence)
    checks, groups = evidence.screens.take(evidence.screens.examples > 0), _used_groups(stated, labels)
    kinds: list[Any] = [
        Checks(
            checks.items,
            np.ones(checks.items.shape),
            checks.participant + FIRST_PERSON,
            checks.examples,
            checks.marked,
        ),
        _triplets(evidence, forced, _nesting(stated, labels, state)),
        labels._replace(name=np.searchsorted(groups, labels.name)),
    ]
    counts = np.bincount(np.concatenate([each.person for each in kinds]))
    answered = padded(counts > 0, bucket(len(counts), 512))
    answered[:FIRST_PERSON] = False
    is_program = np.isin(np.arange(len(answered)) - FIRST_PERSON, evidence.programs)
    # Until a person has answered, programs stand in for people.
    is_program &= np.any(answered & ~is_program)
    outlier = np.where(is_program, 1, OUTLIERS * (np.sum(answered & ~is_program) > 1))
    size = len(state.items.present)
    if is_program.any():
        kinds = _giving_way(kinds, is_program, size)
    room = (128, 512, 512) if size <= 256 else (512, 2048, 4096)
    checks, triplets, labels = map(_with_room, room, kinds)
    rows, heard = revised(checks, triplets, kinds[2], state, items.inputs.size, turn), None
    if len(rows) < size:
        is_heard = np.isin(kinds[2].items[:, 0], rows)
        heard = _with_room(room[2], Labels._make(each[is_heard] for each in kinds[2]))
        labels = _with_room(MANY, kinds[2])
    said = Observations(
        checks,
        triplets,
        labels,
        _names(stated, groups, items, state.slots),
        People(outlier, padded(np.array(_KNOWN_LAPSES), len(answered))),
        rows,
        heard,
    )
    return said, groups
