"""How far each person's answers are from chance.

Someone whose answers fit the common model is reliable. Someone whose answers do not may be careless, or may
steadily see things otherwise; then their own model foretells their answers, and they are reliable too.
"""

import weakref
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from hke_jax.bars import progress_bar
from hke_jax.core.lapses import RATES
from hke_jax.hierarchy.tree import Tree
from hke_jax.models.lapses import forecast_fits, personal_lapses
from hke_jax.models.strategy import OwnFits
from hke_jax.screens.answers import Answers
from hke_jax.screens.kinds.triplet import ANCHORED_TRIPLET, ODD_ONE_OUT
from hke_jax.screens.transcript import Transcript
from hke_jax.storage.log import Log
from hke_jax.storage.records import EVERYONE
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.curation.groups import Groups
from hke_jax.study.learning.model import Model
from hke_jax.study.people.judgements import Judgements

Fits = Float[np.ndarray, "people rates"]

# Below this, a person's own model is consulted.
IN_DOUBT = 0.8
# Below this, a person's answers are little better than chance.
CARELESS = 0.25
# In nats against chance, on held-out answers: a model finds some order in any that it has learned.
_CLEAR_ORDER = 5.0
# The same against the common model, where a person's own is only a departure from it.
_CLEAR_DEPARTURE = 10.0
_FOLDS = 2


class _HeldOut(NamedTuple):
    """Of all the answers, and of all but the first offers that were left standing."""

    fits: Fits
    contrast_fits: Fits


class _ByCommon(NamedTuple):
    """`settled` has the people for whom `own_fits` has been called."""

    least: dict[str, float]
    own_fits: OwnFits | None
    settled: dict[str, float]


def _for_people(fits: Fits, people: int) -> Fits:
    return np.r_[fits, np.zeros((people, len(RATES)))][:people]


def _triplet_fits(model: Model, answers: Answers, people: int) -> Fits:
    """An answer's row has the marked item last. An item that the model does not know makes it a guess."""
    forecasts, is_known = 1 / (3 - answers.anchored), model.known[answers.triplets].all(axis=1)
    for kind in (ODD_ONE_OUT, ANCHORED_TRIPLET):
        rows = is_known & (answers.anchored == kind.anchors)
        forecasts[rows] = [each[2] for each in model.forecasts(kind.screens(answers.triplets[rows]))]
    return forecast_fits(forecasts, answers, people)


def _judged(model: Model, told: Transcript, groups: Groups, only_moved: bool = False) -> Judgements:
    """Checks and sorts, by the model's tree."""
    learned = model.transcript.renumbered(model.scope.item_of_row)
    told, learned, tree = told.relabelled(groups.today), learned.relabelled(groups.today), _confirmed(model)
    sorts = Judgements.of_sorts(tree, told, learned, only_moved)
    return Judgements.joined(Judgements.of_checks(tree, told.screens), sorts)


def _confirmed(model: Model) -> Tree:
    return model.tree.without(model.tree.suggested)


def tree_score(common: CuratedTree, told: Transcript) -> float:
    """How far one person's answers agree with the common model's tree: from 0, as guesses do, to 1.

    Not with the tree that is shown, which follows each answer about a named group, however careless.
    """
    triplets = Judgements.of_triplets(_confirmed(common.model), told.triplets())
    return Judgements.joined(triplets, _judged(common.model, told, common.stated.groups)).beyond_chance()


class Reliability:
    """Of the people in one study. What it works out for a model is kept for as long as that model is."""

    def __init__(
        self,
        seed: int,
        prior_lapse: float,
        log: Log,
        model: Callable[[str], Model],
        groups: Callable[[], Groups],
    ) -> None:
        """`groups` are the common tree's, which know a label through renames."""
        self._seed, self._prior_lapse, self._log, self._model, self._groups = (
            seed,
            prior_lapse,
            log,
            model,
            groups,
        )
        self._held_out = weakref.WeakKeyDictionary[Model, _HeldOut]()
        self._by_common = weakref.WeakKeyDictionary[Model, _ByCommon]()

    def least(self) -> dict[str, float]:
        """By the common model alone. A person's own can only raise theirs."""
        return dict(self._of_common(self._model(EVERYONE)).least)

    def is_graded(self) -> bool:
        """Whether the common model judges people without a whole model of each."""
        return self._of_common(self._model(EVERYONE)).own_fits is not None

    def of(self, names: Collection[str] | None) -> dict[str, float]:
        """Of those who have answered; by default, of all."""
        least = self._of_common(common := self._model(EVERYONE)).least
        found = {name: least[name] for name in least if name != EVERYONE and (names is None or name in names)}
        doubted = [name for name in found if found[name] < IN_DOUBT]
        for name in progress_bar(doubted, "Judging people's reliability", unit="person"):
            found[name] = max(found[name], self._by_own(common, name))
        return found

    def _of_common(self, common: Model) -> _ByCommon:
        """Also of the people whom it left out."""
        if common not in self._by_common:
            told = self._log.transcript(EVERYONE, common.position)
            is_excluded = told.is_by(self._log.uncounted(EVERYONE, common.position))
            fits = self._learned_fits(common, told.where(~is_excluded))
            if is_excluded.any():
                fits = fits + self._unlearned_fits(common, told.where(is_excluded))
            least = dict(zip(told.names, self._from_fits(fits), strict=True))
            self._by_common[common] = _ByCommon(
                least, common.strategy.own_fits(common.state, common.evidence), {}
            )
        return self._by_common[common]

    def _by_own(self, common: Model, name: str) -> float:
        """Zero unless their own model finds a clear order in their answers."""
        least, own_fits, settled = self._of_common(common)
        told = self._log.transcript(name, common.position)
        if own_fits and (answers := told.renumbered(common.scope.row_of_item).forced).size == told.size:
            if name not in settled:
                by_common, by_own = fits = own_fits(answers)
                settled[name] = self._from_fits(fits[1:])[0] * (
                    by_own.max() - by_common.max() >= _CLEAR_DEPARTURE
                )
            return float(settled[name])
        told = self._log.transcript(name, (model := self._model(name)).position)
        if not told.size or (value := self._from_fits(self._learned_fits(model, told))[0]) <= least[name]:
            return 0
        # Someone who accepts every sort is easy to foretell, but draws no contrast.
        [fits] = self._cross_validated(model, told).contrast_fits
        return value if fits.max() - fits[-1] >= _CLEAR_ORDER else 0

    def _from_fits(self, fits: Fits) -> list[float]:
        return (1 - personal_lapses(fits, self._prior_lapse)[1]).tolist()

    def _learned_fits(self, model: Model, told: Transcript) -> Fits:
        if not told.size or model.status_of_rows.lapse_fits is None:
            return _for_people(self._cross_validated(model, told).fits, len(told.names))
        return _for_people(model.status_of_rows.lapse_fits, len(told.names))

    def _unlearned_fits(self, model: Model, told: Transcript, only_moved: bool = False) -> Fits:
        people, groups = len(told.names), self._groups() if len(told.labels) else Groups()
        judged = _judged(model, told, groups, only_moved)
        return _triplet_fits(model, told.triplets(), people) + judged.fits(_confirmed(model), people)

    def _cross_validated(self, model: Model, told: Transcript) -> _HeldOut:
        if model not in self._held_out:
            fold = np.random.default_rng(self._seed).permutation(told.size) % _FOLDS
            blank, people = model.forgetting(), len(told.names)
            fits, contrast_fits = np.zeros((2, people, len(RATES)))
            for number in range(_FOLDS):
                if (rest := blank.given(told.where(fold != number))).has_evidence:
                    trained, tests = rest.updated(), told.where(fold == number)
                    fits += self._unlearned_fits(trained, tests)
                    contrast_fits += self._unlearned_fits(trained, tests, only_moved=True)
            self._held_out[model] = _HeldOut(fits, contrast_fits)
        return self._held_out[model]
