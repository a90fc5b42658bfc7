"""A simulated study of screens, each charged its seconds."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hke_jax.data.screens import SECONDS, Screen
from hke_jax.experiments.simulation import PARTICIPANT, Simulation
from hke_jax.hierarchy import matching, measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.storage.rows import EVERYONE
from hke_jax.study.rounds import round_size

# A round ends at each of these minutes, and then at each whole hour, so that all curves share their points.
_MARKS = (0, 2, 5, 10, 15, 20, 30, 45, 60, 90)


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


def screen_rounds(simulation: Simulation) -> Iterator[Moment]:
    """Asks and answers within the config's minutes, and yields after each round and at each mark.

    Screens that do not fit before a mark open the next round, as they do when the study is reopened. So a
    resumed run goes on as the unbroken one.
    """
    study, participant, config = simulation
    seconds = study.log.transcript(EVERYONE).seconds.tolist()
    unanswered = len(study.loop.ledger(EVERYONE, "screens").waiting())
    waiting = study.ask_screens(unanswered) if unanswered else []
    for mark in marks(config.minutes):
        if not _fits(sum(seconds), mark):
            continue
        while _fits(sum(seconds) + (waiting[0].seconds if waiting else min(SECONDS.values())), mark):
            size = round_size(config, len(seconds), of_screens=True)
            if (missing := size - len(waiting)) > 0:
                waiting += study.ask_screens(missing)
            if not (screens := _fitting(waiting, sum(seconds), mark)):
                break
            odd = participant.answer_screens(screens, simulation.answer_rng(len(seconds)))
            study.tell_screens(screens, odd, PARTICIPANT, source="simulated")
            seconds += [screen.seconds for screen in screens]
            waiting = waiting[len(screens) :]
            yield Moment(sum(seconds) / 60, len(seconds), None)
        yield Moment(sum(seconds) / 60, len(seconds), mark)


def _fits(seconds: float, minutes: float) -> bool:
    return round(seconds, 6) <= round(60 * minutes, 6)


def _fitting(screens: list[Screen], spent: float, minutes: float) -> list[Screen]:
    ends = spent + np.cumsum([screen.seconds for screen in screens])
    return [screen for screen, end in zip(screens, ends, strict=True) if _fits(end, minutes)]
