"""`hke reproduce human`: the default strategy on real people's answers, beside cblearn."""

import functools
import logging
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from hke_jax.bars import progress_bar
from hke_jax.errors import InputError
from hke_jax.experiments import peer, tables
from hke_jax.experiments.human_data import NAMES, Split, absence, generated_split, load_split
from hke_jax.experiments.human_summary import summarise
from hke_jax.experiments.human_trials import Result, choose_peer, fit_trial, peer_trial, replay_trial
from hke_jax.experiments.tables import run_once, stored
from hke_jax.screens.answers import Answers

_METHODS = ("default", "cblearn")
_FOLDS = 5
_BUDGET, _QUICK_BUDGET, _QUICK_ANSWERS = 2000, 50, 150
# At a second an iteration, a search among estimators would take hours on THINGS.
_THINGS_PEER = {"estimator": "TSTE", "dimension": 20, "iterations": 100}

_logger = logging.getLogger("hke_jax")


def _quick(split: Split, name: str) -> Split:
    """Few answers, of two people. A replay keeps its whole record, of which it asks little."""
    train, test = (each.take(each.participant < 2) for each in (split.train.answers, split.test))
    train = train if name == "zappos85" else train.take(slice(None, None, train.size // _QUICK_ANSWERS + 1))
    return split._replace(train=split.train._replace(answers=train), test=test.take(slice(1000)))


def _all_learned(split: Split) -> Split:
    answers = Answers.joined([split.train.answers, split.test])
    return split._replace(train=split.train._replace(answers=answers), test=Answers.of([]))


def _trials(
    workdir: Path, name: str, seed: int, split: Callable[[], Split], budget: int
) -> Iterator[tuple[str, str, Callable[[], Result]]]:
    """Each one's method, its row in the results, and how to run it."""

    def with_cblearn() -> Result:
        train, items = split().train.answers, len(split().train.item_names)
        train = train.take(slice(2 * budget)) if name == "zappos85" else train
        choice = (
            _THINGS_PEER
            if name == "things"
            else run_once(workdir, f"{name}-choice", choose_peer, train, items)
        )
        return peer_trial(train, split().test, items, choice, seed)

    if name == "zappos85":
        yield "default", "features", lambda: replay_trial(split(), seed, True, budget)
        yield "default", "featureless", lambda: replay_trial(split(), seed, False, budget)
    else:
        yield "default", "fit", lambda: fit_trial(split(), seed, by_person=name == "faces36")
    if name == "birds156":
        yield "default", "all", lambda: fit_trial(_all_learned(split()), seed)
    yield "cblearn", "cblearn", with_cblearn


def reproduce(workdir: Path, data: Path | None, only: Collection[str], seeds: int, quick: bool) -> str:
    """Runs the trials that have no result yet, then writes tables and figures of all that have one.

    `only` holds data sets and methods; if it names none of either kind, all of that kind run.
    """
    names, methods = tables.chosen(only, NAMES, _METHODS)
    absent = {name: note for name in NAMES if (note := absence(data, name))}
    stand_in = " Simulated answers stand in for it." * quick
    notes = [absent[name] + stand_in for name in names if name in absent]
    if "cblearn" in methods and not peer.is_available():
        methods.remove("cblearn")
        notes.append(peer.ABSENT)

    @functools.lru_cache(maxsize=1)
    def split(name: str, seed: int) -> Split:
        whole = (
            generated_split(name != "things", seed)
            if name in absent or not data
            else load_split(data, name, seed)
        )
        return _quick(whole, name) if quick else whole

    budget = _QUICK_BUDGET if quick else _BUDGET
    plan = [
        # Results of stand-ins must not pass for real ones once the files are there.
        (name, method, row, f"{name}-{row}-{seed}{'-simulated' * (quick and name in absent)}", run)
        for name in NAMES
        for seed in range(1 if quick else _FOLDS if name == "food73" else seeds)
        for method, row, run in _trials(workdir, name, seed, functools.partial(split, name, seed), budget)
    ]
    wanted = [
        (trial, run)
        for name, method, _, trial, run in plan
        if name in names and method in methods and (quick or name not in absent)
    ]
    for trial, run in progress_bar(wanted, unit="trial"):
        run_once(workdir, trial, run)
    results: dict[tuple[str, str], list[Result]] = {}
    for name, _, row, trial, _ in plan:
        if (result := stored(workdir, trial)) is not None:
            results.setdefault((name, row), []).append(result)
    if not results:
        for note in notes:
            _logger.warning(note)
        raise InputError("There is nothing to run; give --data, or try --quick.")
    return summarise(workdir, results, notes, budget, quick)
