"""A simulated study of screens, each charged its seconds."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tqdm.auto import tqdm

from hke_jax.experiments.simulation import PARTICIPANT, Simulation
from hke_jax.hierarchy import matching, measures
from hke_jax.hierarchy.tree import Tree
from hke_jax.screens.screen import SECONDS
from hke_jax.storage.rows import EVERYONE
from hke_jax.study.scheduler.rounds import fits, fitting, round_size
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
        if not fits(sum(seconds), mark):
            continue
        while fits(sum(seconds) + (waiting[0].seconds if waiting else min(SECONDS.values())), mark):
            size = round_size(config, len(seconds), of_screens=True)
            if (missing := size - len(waiting)) > 0:
                waiting += study.ask_screens(missing)
            if not (screens := fitting(waiting, sum(seconds), mark)):
                break
            odd = participant.answer_screens(screens, simulation.answer_rng(len(seconds)))
            study.tell_screens(screens, odd, PARTICIPANT, source="simulated")
            seconds += [screen.seconds for screen in screens]
            waiting = waiting[len(screens) :]
            yield Moment(sum(seconds) / 60, len(seconds), None)
        yield Moment(sum(seconds) / 60, len(seconds), mark)


def scored_curve(
    study: Study, truth: Tree, moments: Iterable[Moment], minutes: float, key: str = "curve"
) -> list[dict[str, float]]:
    """The scores at each mark. The study keeps them under `key`, since a resumed run has no earlier trees."""
    curve = study.database.setting(key, [])
    with tqdm(total=minutes, unit="minute", bar_format=_MINUTES_BAR, leave=None) as bar:
        for moment in moments:
            bar.update(min(moment.minutes, minutes) - bar.n)
            if moment.mark is not None and not (curve and moment.mark <= curve[-1]["minutes"]):
                scores = all_scores(study.tree(), truth)
                curve.append({"minutes": moment.mark, "screens": moment.screens, **scores})
                study.database.store_setting(key, curve)
    return curve
