"""A simulated study of screens, each charged its seconds on the reading clock."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hke_jax.bars import progress_bar
from hke_jax.experiments.simulation import PARTICIPANT, Simulation
from hke_jax.hierarchy import matching, measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.clock import Clock
from hke_jax.screens.kind import KINDS, seconds_of
from hke_jax.screens.kinds.sort import SORT
from hke_jax.storage.records import EVERYONE, Reply
from hke_jax.study.scheduler.rounds import fits, round_size, timed_round_size
from hke_jax.study.study import Study

# A round ends at each of these minutes, and then at each whole hour, so that all curves share their points.
_MARKS = (0, 2, 5, 10, 15, 20, 30, 45, 60, 90)
_MINUTES_BAR = "{l_bar}{bar}| {n:.1f}/{total:g} simulated minutes [{elapsed}<{remaining}]"


class Moment(NamedTuple):
    """The minutes and screens spent. `mark` is set when no further screen fits before those minutes."""

    minutes: float
    screens: int
    mark: float | None


def all_scores(found: Tree, truth: Tree) -> dict[str, float]:
    return matching.label_scores(found, truth) | measures.scores(found, truth)


def marks(minutes: float) -> list[float]:
    """The minutes at which a run of this length is scored."""
    hours = itertools.count(120, 60)
    return [*itertools.takewhile(lambda mark: mark < minutes, itertools.chain(_MARKS, hours)), minutes]


def spent(study: Study) -> list[float]:
    """The seconds of each simulated answer so far."""
    replies = study.ledger.replies(study.log.names().current(PARTICIPANT), KINDS).values()
    return [seconds_of(each.screen, study.catalogue.clock, each.answer) for each in replies]


def in_time(replies: Iterable[Reply], clock: Clock, seconds: float, minutes: float) -> Iterator[Reply]:
    """The first replies that end within these minutes, when `seconds` have gone.

    A sort is worked through item by item, so the last one may be cut short.
    """
    for reply in replies:
        count = len(reply.screen.items)
        parts = (reply.without(range(end, count)) if end < count else reply for end in range(count, 0, -1))
        for part in itertools.islice(parts, count if reply.screen.kind == SORT.name else 1):
            if fits(end := seconds + seconds_of(part.screen, clock, part.answer), minutes):
                seconds = end
                yield part
                break
        else:
            return
        if part is not reply:
            return


def screen_rounds(simulation: Simulation) -> Iterator[Moment]:
    """Asks and answers within the config's minutes, and yields after each round and at each mark.

    Screens that do not fit before a mark open the next round, as they do when the study is reopened. So a
    resumed run goes on as the unbroken one.
    """
    study, participant, config = simulation
    seconds, clock, kinds = spent(study), study.catalogue.clock, config.kinds.split(",")
    if unanswered := len(study.ledger.waiting(EVERYONE)):
        study.ask_screens(unanswered, kinds=kinds)
    # A run that ended at a mark has had all that it could before it.
    reached = max((point["minutes"] for point in study.database.setting("curve", [])), default=-1)
    for mark in (mark for mark in marks(config.minutes) if mark > reached and fits(sum(seconds), mark)):
        is_over = not mark
        while not is_over:
            size = (
                timed_round_size(config, seconds)
                if SORT.name in kinds
                else round_size(config, len(seconds), of_screens=True)
            )
            if (missing := size - len(study.ledger.waiting(EVERYONE))) > 0:
                study.adapter.before_asking(EVERYONE)
                study.ask_screens(missing, kinds=kinds)
            questions = study.ledger.waiting(EVERYONE)
            answers = participant.answer_screens(
                [q.screen for q in questions], simulation.answer_rng(len(seconds))
            )
            whole = [
                Reply(q.screen, answer, question=q.id) for q, answer in zip(questions, answers, strict=True)
            ]
            replies = list(in_time(whole, clock, sum(seconds), mark))
            study.ledger.record(PARTICIPANT, replies, "simulated")
            seconds += [seconds_of(each.screen, clock, each.answer) for each in replies]
            is_over = not whole or replies != whole
            yield Moment(sum(seconds) / 60, len(seconds), None)
        yield Moment(sum(seconds) / 60, len(seconds), mark)


def scored_curve(
    study: Study, truth: Tree, moments: Iterable[Moment], minutes: float, key: str = "curve"
) -> list[dict[str, float]]:
    """The scores at each mark. The study keeps them under `key`, since a resumed run has no earlier trees."""
    curve = study.database.setting(key, [])
    with progress_bar(total=minutes, unit="minute", bar_format=_MINUTES_BAR) as bar:
        for moment in moments:
            bar.update(min(moment.minutes, minutes) - bar.n)
            if moment.mark is not None and not (curve and moment.mark <= curve[-1]["minutes"]):
                scores = all_scores(study.tree(), truth)
                curve.append({"minutes": moment.mark, "screens": moment.screens, **scores})
                study.database.store_setting(key, curve)
    return curve
