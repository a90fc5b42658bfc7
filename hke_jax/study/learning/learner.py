"""The one worker that learns. It publishes immutable models, which any thread may then read."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from hke_jax.adapting.adaptation import Adaptation
from hke_jax.bars import progress_bar
from hke_jax.encoders.spec import BackboneSpec
from hke_jax.models.registry import identity_of
from hke_jax.models.strategy import Strategy
from hke_jax.storage.checkpoints import Checkpoints
from hke_jax.storage.log import Position
from hke_jax.storage.weights import SavedWeights
from hke_jax.study.learning.evidence_feed import EvidenceFeed
from hke_jax.study.learning.model import Model
from hke_jax.study.learning.scope import Scope

# Raise it when a checkpoint's note changes.
_NOTE_VERSION = 3
_MOST_HASHED = 16_384
# An ordinary round learns at most this many answers, in this many seconds.
_ROUND_ANSWERS, _ROUND_SECONDS = 256, 8


class _Learned(NamedTuple):
    """`digest` identifies the evidence that the model learned; `steps` counts the updates that led to it.

    `tried` is the number of items that had been spoken of at the last attempt to train its encoder.
    """

    model: Model
    digest: str
    steps: int
    tried: int = 0


class Attempt(NamedTuple):
    """At training an encoder on what this model knew of so many items. It has no adaptation if it failed."""

    model: Model
    items: int
    adaptation: Adaptation | None


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(
            np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else repr(part).encode()
        )
        digest.update(b"/")
    return digest.hexdigest()[:16]


def _evidence_digest(model: Model) -> str:
    evidence = model.evidence
    stated = evidence.stated._replace(name_features=None)  # Their last digits may differ between machines.
    return _digest(
        [
            *evidence.answers,
            *evidence.screens,
            *evidence.labelled,
            evidence.programs,
            *(stated if model.strategy.reads_stated else ()),
            *(model.scope.working or ()),
        ]
    )


class Learner:
    """It does one job at a time, on the thread that asks for it, so that Ctrl-C stops the job.

    Each participant has a kept model, which moves on only when questions are asked. A read gets the kept
    model after one more update, which is dropped unless questions are asked next. So no read has any effect
    on later questions or trees. The kept model is always checkpointed, and without a checkpoint it starts
    from nothing and learns all in one update. A trained encoder is taken up in an update, and belongs to
    the models that follow, until they must forget something.

    Args:
        inputs: gives the items that are encoded; all of them, if it is told to wait.
        identity: tells the study and its settings from any that left checkpoints in the folder.
        backbone: gives the items' own, of which a checkpoint may hold trained parts.
        working_set: the size of one.
    """

    def __init__(
        self,
        strategy: Callable[[], Strategy],
        seed: int,
        inputs: Callable[[bool], Scope],
        feed: EvidenceFeed,
        folder: Path,
        identity: Callable[[], str],
        backbone: Callable[[], BackboneSpec | None],
        working_set: int,
    ) -> None:
        self._strategy, self._seed, self._inputs, self._feed = strategy, seed, inputs, feed
        self._folder, self._identity, self._backbone = folder, identity, backbone
        self._weights, self._working_set = SavedWeights(folder), working_set
        self._offers: dict[str, Attempt] = {}
        self._lock = threading.RLock()
        self._start: tuple[_Learned, Checkpoints] | None = None
        self._kept: dict[str, _Learned] = {}
        self._ahead: dict[str, _Learned] = {}
        self._unsaved: set[str] = set()
        self._has_been_quick = False
        # Checkpoints go by these, so that a model follows a rename, and starts anew after a merge.
        self._lineages: dict[str, list[object]] = {}

    def current(self, participant: str, wait: bool = True) -> Model:
        """For reading. Without `wait`, it knows only the items encoded so far."""
        with self._lock:
            kept = self._restored(participant, wait)
            return self._reach(participant, self._feed.due(participant, kept.model.position)).model

    def is_current(self, participant: str, model: Model) -> bool:
        """Whether a read would learn nothing more. It takes no lock."""
        return self._feed.due(participant, model.position) == model.position

    def is_within_reach(self, participant: str) -> bool:
        """Whether a read would take no more than an ordinary round, with nothing to prepare or compile."""
        with self._lock:
            lineage = self._feed.lineage(participant)
            if participant not in self._kept or self._lineages[participant] != lineage:
                return False
            kept = self._kept[participant].model
            if kept.scope.has_outsiders or kept.scope.frozen is not self._inputs(False).frozen:
                return False
            due = self._feed.due(participant, kept.position)
            is_small = due.answer - kept.position.answer <= _ROUND_ANSWERS and participant not in self._offers
            is_quick = self._has_been_quick and not self._feed.must_forget(participant, kept.position, due)
            return due == kept.position or (is_small and is_quick)

    def kept(self, participant: str, wait: bool = True) -> Model:
        """As it was last advanced or checkpointed, or else blank. It learns nothing."""
        with self._lock:
            return self._restored(participant, wait).model

    def advance(self, participant: str, wait: bool = True) -> Model:
        """For asking: it has learned every answer and statement, and later models start from it."""
        with self._lock:
            kept = self._restored(participant, wait)
            learned = self._reach(participant, self._feed.for_asking(participant, kept.model.position))
            if learned is not kept:
                self._keep(participant, learned)
            return learned.model

    def tried(self, participant: str) -> int:
        """The number of items at the last attempt to train an encoder. It takes no lock."""
        offer, kept = self._offers.get(participant), self._kept.get(participant)
        return offer.items if offer else kept.tried if kept else 0

    def offer(self, participant: str, attempt: Attempt) -> None:
        """It counts from the next update on, so labels never change but with an answer. It takes no lock."""
        self._offers[participant] = attempt

    def take_offer(self, participant: str) -> None:
        """At once, with the evidence of the kept model."""
        with self._lock:
            kept = self._restored(participant, wait=True)
            if participant in self._offers:
                learned = self._with_offer(participant, kept)
                if learned.model is not kept.model:
                    model = learned.model.updated(kept.steps)
                    learned = learned._replace(model=model, steps=kept.steps + 1)
                self._keep(participant, learned)

    def close(self) -> None:
        """Checkpoints the models that were only read, so that the next reader need not wait for them."""
        with self._lock:
            for participant in self._unsaved:
                kept, ahead = self._kept[participant], self._ahead[participant]
                if ahead.model.scope.adaptation is kept.model.scope.adaptation:
                    name = _digest([*self._lineages[participant], "ahead"])
                    self._checkpoints.save(name, self._origin(kept, ahead.digest), ahead.model.state)
            self._unsaved.clear()

    def _keep(self, participant: str, learned: _Learned) -> None:
        """An encoder is saved before the model that needs it, and the one before it goes only then."""
        name, adaptation = _digest(self._lineages[participant]), learned.model.scope.adaptation
        is_new = adaptation is not self._kept[participant].model.scope.adaptation
        version = adaptation.version if adaptation else None
        self._kept[participant] = learned
        self._ahead.pop(participant, None)
        self._unsaved.discard(participant)
        offer = self._offers.get(participant)
        if offer and offer.items == learned.tried and offer.adaptation in (None, adaptation):
            del self._offers[participant]
        if adaptation and is_new:
            self._weights.save(name, adaptation.version, adaptation.arrays())
        note = [learned.model.position, learned.digest, learned.steps, learned.tried, version]
        self._checkpoints.save(name, note, (learned.model.state, learned.model.scope.working))
        self._weights.keep_only(name, version)

    def _with_offer(self, participant: str, learned: _Learned) -> _Learned:
        """An offer lapses if the items have changed since, or some of its evidence no longer counts."""
        model, offer = learned.model, self._offers.get(participant)
        if offer is None:
            return learned
        source = offer.model
        if source.scope.frozen is not model.scope.frozen or self._feed.must_forget(
            participant, source.position, model.position
        ):
            del self._offers[participant]
            return learned
        if offer.adaptation:
            model = self._feed.given(model.seeing(adaptation=offer.adaptation), participant, model.position)
        return learned._replace(model=model, tried=offer.items)

    @property
    def _blank(self) -> _Learned:
        assert self._start is not None
        return self._start[0]

    @property
    def _checkpoints(self) -> Checkpoints:
        assert self._start is not None
        return self._start[1]

    def _restored(self, participant: str, wait: bool) -> _Learned:
        inputs = (scope := self._inputs(wait)).frozen
        if self._start is None or self._blank.model.scope.frozen is not inputs:
            strategy = self._strategy()
            blank = Model.blank(strategy, self._seed, scope, self._working_set)
            parts = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(blank.state)]
            recipe = _digest(
                [
                    _NOTE_VERSION,
                    self._identity(),
                    identity_of(strategy),
                    parts,
                    blank.scope.known_items,
                    # An item's inputs never change unless all do.
                    *inputs.take(np.arange(0, inputs.size, 1 + inputs.size // _MOST_HASHED)),
                ]
            )
            self._start = _Learned(blank, _evidence_digest(blank), 0), Checkpoints(self._folder, recipe)
            self._kept, self._ahead, self._offers, self._unsaved = {}, {}, {}, set()
        lineage = self._feed.lineage(participant)
        if participant not in self._kept or self._lineages[participant] != lineage:
            self._lineages[participant] = lineage
            self._offers.pop(participant, None)
            self._ahead.pop(participant, None)
            self._unsaved.discard(participant)
            self._kept[participant] = self._checkpointed(participant) or self._blank
        return self._kept[participant]

    def _checkpointed(self, participant: str) -> _Learned | None:
        name, model = _digest(self._lineages[participant]), self._blank.model
        if not (found := self._checkpoints.restore(name, (model.state, model.scope.working))):
            return None
        (position, digest, steps, tried, version), (state, working) = found
        position, adaptation = Position(*position), None
        # The database may have been put back to an earlier copy, and have gone on differently.
        if np.any(np.greater(position, self._feed.latest(participant))):
            return None
        if version:
            if not (arrays := self._weights.restore(name, version)):
                return None
            adaptation = Adaptation.from_arrays(arrays, self._backbone())
        model = self._feed.given(
            model.seeing(working=working, adaptation=adaptation).in_state(state), participant, position
        )
        return _Learned(model, digest, steps, tried) if _evidence_digest(model) == digest else None

    def _reach(self, participant: str, position: Position) -> _Learned:
        kept, ahead = self._kept[participant], self._ahead.get(participant)
        for known in filter(None, (kept, ahead)):
            if known.model.position == position:
                return known
        model = self._feed.given(kept.model, participant, position)
        digest = _evidence_digest(model)
        if same := next((each for each in (kept, ahead) if each and each.digest == digest), None):
            learned = same._replace(
                model=model if same is kept else self._feed.given(same.model, participant, position)
            )
        else:
            learned = self._updated(participant, _Learned(model, digest, kept.steps + 1, kept.tried))
        self._ahead[participant] = learned
        return learned

    def _updated(self, participant: str, due: _Learned) -> _Learned:
        """`due` has the new evidence, and the kept model's state."""
        kept, position = self._kept[participant], due.model.position
        if not due.model.has_evidence or self._feed.must_forget(participant, kept.model.position, position):
            kept = self._blank
            model = self._feed.given(kept.model, participant, position)
            due = _Learned(model, _evidence_digest(model), due.steps)
        if not due.model.has_evidence:
            return due
        if participant not in self._ahead and participant not in self._offers:
            found = self._checkpoints.restore(
                _digest([*self._lineages[participant], "ahead"]), due.model.state
            )
            if found and found[0] == self._origin(self._kept[participant], due.digest):
                return due._replace(model=due.model.in_state(found[1]))
        due, began = self._with_offer(participant, due), time.monotonic()
        with progress_bar(desc="Learning", unit="answer"):
            model = due.model.updated(kept.steps)
        self._has_been_quick |= time.monotonic() - began <= _ROUND_SECONDS
        self._unsaved.add(participant)
        return due._replace(model=model)

    @staticmethod
    def _origin(kept: _Learned, digest: str) -> list[object]:
        return [kept.digest, kept.steps, digest]
