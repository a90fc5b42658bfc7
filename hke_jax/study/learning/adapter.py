"""When a study trains its encoder, and on what."""

import dataclasses
import logging
import threading
from collections.abc import Callable

import numpy as np

from hke_jax.adapting.adaptation import Trainer, trains_head
from hke_jax.bars import progress_bar
from hke_jax.config import Config
from hke_jax.data.inputs import Inputs
from hke_jax.data.items import Items
from hke_jax.errors import InputError
from hke_jax.models.strategy import Evidence
from hke_jax.study.catalogue import Catalogue
from hke_jax.study.curation.curation import Curation
from hke_jax.study.curation.teaching import teaching
from hke_jax.study.learning.learner import Attempt, Learner
from hke_jax.study.learning.model import Model

_log = logging.getLogger("hke_jax")

# It trains by itself once screens and statements speak of so many items, and whenever those have grown so.
LEAST_ITEMS, _GROWTH = 300, 1.4
# With fewer items left to label, it would gain too little.
_LEAST_UNLABELLED = 200
_LEAST_EXAMPLES = 50


def _labelled(evidence: Evidence) -> np.ndarray:
    return np.union1d(evidence.labelled.item, np.flatnonzero(evidence.stated.group_of_item > 0))


def _spoken_of(evidence: Evidence) -> int:
    return len(np.union1d(_labelled(evidence), evidence.screens.items[evidence.screens.items >= 0]))


class Adapter:
    """It trains with no lock of the study's, and offers the result to the learner."""

    def __init__(
        self,
        seed: int,
        learner: Learner,
        curation: Curation,
        catalogue: Callable[[], Catalogue],
        config: Callable[[], Config],
    ) -> None:
        self._seed, self._learner, self._curation = seed, learner, curation
        self._catalogue, self._config = catalogue, config
        self._training = threading.Lock()
        self._trainer: tuple[Inputs, Trainer] | None = None

    def is_due(self, participant: str, model: Model) -> bool:
        evidence, (encoded, total) = model.evidence, self._catalogue().encoding_progress()
        return (
            self._config().adapt
            and model.can_adapt
            and encoded == total
            and model.scope.inputs.size - len(_labelled(evidence)) >= _LEAST_UNLABELLED
            and _spoken_of(evidence) >= max(LEAST_ITEMS, _GROWTH * self._learner.tried(participant))
            # A head seldom gains, and would hold all of a large collection's features in memory.
            and not (model.scope.working and trains_head(self._catalogue().spec, self._catalogue().items))
        )

    def offer_if_due(self, participant: str, model: Model) -> None:
        """The learner takes the result with the next answer. A failure to train stops no study."""
        if not self.is_due(participant, model):
            return
        attempt = Attempt(model, _spoken_of(model.evidence), None)
        try:
            attempt = self._attempt(participant, model)
        except InputError as error:  # The features may come from a cache, with no model at hand.
            _log.warning("Going on without training the encoder. %s", error)
        finally:
            self._learner.offer(participant, attempt)

    def before_asking(self, participant: str) -> None:
        """For a run that nobody waits for. It trains at once if that is due, so a seed fixes the outcome."""
        if self._config().adapt and len(self._catalogue()) >= LEAST_ITEMS:
            self.offer_if_due(participant, self._learner.advance(participant))
            self._learner.take_offer(participant)

    def adapt(self, participant: str) -> bool:
        if not (model := self._learner.advance(participant)).can_adapt:
            raise InputError(
                "Only the default strategy adapts, and only items that have features or pixels; give those."
            )
        self._learner.offer(participant, attempt := self._attempt(participant, model))
        self._learner.take_offer(participant)
        return attempt.adaptation is not None

    def _attempt(self, participant: str, model: Model) -> Attempt:
        catalogue, attempt = self._catalogue(), Attempt(model, _spoken_of(model.evidence), None)
        curated = self._curation.apply(participant, model).confirmed
        has_texts = catalogue.spec is not None and catalogue.spec.kind == "text"
        rows, names, lessons = teaching(curated, has_texts, np.random.default_rng(self._seed))
        if len(rows) < _LEAST_EXAMPLES:
            return attempt
        features = catalogue.text_features(names) if names else None
        with self._training, progress_bar(desc="Adapting", total=100, unit="%") as bar:

            def report(done: float) -> None:
                bar.update(int(100 * done) - bar.n)

            of_names = Items("text", names, features=features, texts=names)
            adaptation, verdict = self._trainer_of(model)(rows, of_names, lessons, self._seed, report)
        _log.info("Training on %d items gained %.2f ± %.2f nats a held-out item.", len(rows), *verdict)
        return attempt._replace(adaptation=adaptation)

    def _trainer_of(self, model: Model) -> Trainer:
        if self._trainer is None or self._trainer[0] is not model.scope.frozen:
            catalogue = self._catalogue()
            items = catalogue.items.subset(model.scope.known_items)
            items = dataclasses.replace(items, features=model.scope.frozen.vectors())
            self._trainer = model.scope.frozen, Trainer(catalogue.spec, items)
        return self._trainer[1]
