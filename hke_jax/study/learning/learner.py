"""The one worker that learns. It publishes immutable models, which any thread may then read."""

import dataclasses
import hashlib
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from hke_jax.data.inputs import Inputs
from hke_jax.models.registry import identity_of
from hke_jax.models.strategy import Strategy
from hke_jax.screens.clock import Clock
from hke_jax.storage.checkpoints import Checkpoints
from hke_jax.storage.log import Position
from hke_jax.study.learning import bars
from hke_jax.study.learning.evidence_feed import EvidenceFeed
from hke_jax.study.learning.model import Model


class _Learned(NamedTuple):
    """`digest` identifies the evidence that the model learned; `steps` counts the updates that led to it."""

    model: Model
    digest: str
    steps: int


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
    return _digest(
        [
            *evidence.answers,
            *evidence.screens,
            *evidence.labelled,
            evidence.programs,
            *(evidence.stated if model.strategy.reads_stated else ()),
        ]
    )


class Learner:
    """It does one job at a time, on the thread that asks for it, so that Ctrl-C stops the job.

    Each participant has a kept model, which moves on only when questions are asked. A read gets the kept
    model after one more update, which is dropped unless questions are asked next. So no read has any effect
    on later questions or trees. The kept model is always checkpointed, and without a checkpoint it starts
    from nothing and learns all in one update.

    Args:
        inputs: gives each item's row, the rows' inputs and the clock; all rows, if it is told to wait.
        identity: tells the study and its settings from any that left checkpoints in the folder.
    """

    def __init__(
        self,
        strategy: Callable[[], Strategy],
        seed: int,
        inputs: Callable[[bool], tuple[np.ndarray, Inputs, Clock]],
        feed: EvidenceFeed,
        folder: Path,
        identity: Callable[[], str],
    ) -> None:
        self._strategy, self._seed, self._inputs, self._feed = strategy, seed, inputs, feed
        self._folder, self._identity = folder, identity
        self._lock = threading.RLock()
        self._start: tuple[_Learned, Checkpoints] | None = None
        self._kept: dict[str, _Learned] = {}
        self._ahead: dict[str, _Learned] = {}
        self._unsaved: set[str] = set()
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
                self._kept[participant] = learned
                self._ahead.pop(participant, None)
                self._unsaved.discard(participant)
                note = [learned.model.position, learned.digest, learned.steps]
                self._checkpoints.save(_digest(self._lineages[participant]), note, learned.model.state)
            return learned.model

    def close(self) -> None:
        """Checkpoints the models that were only read, so that the next reader need not wait for them."""
        with self._lock:
            for participant in self._unsaved:
                ahead = self._ahead[participant]
                note = self._origin(self._kept[participant], ahead.digest)
                self._checkpoints.save(
                    _digest([*self._lineages[participant], "ahead"]), note, ahead.model.state
                )
            self._unsaved.clear()

    @property
    def _blank(self) -> _Learned:
        assert self._start is not None
        return self._start[0]

    @property
    def _checkpoints(self) -> Checkpoints:
        assert self._start is not None
        return self._start[1]

    def _restored(self, participant: str, wait: bool) -> _Learned:
        row_of_item, inputs, clock = self._inputs(wait)
        if self._start is None or self._blank.model.inputs is not inputs:
            strategy = self._strategy()
            with bars.preparing(self._feed.answer_count(participant)):
                blank = Model.blank(strategy, self._seed, inputs, row_of_item, clock)
            parts = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(blank.state)]
            recipe = _digest(
                [
                    self._identity(),
                    identity_of(strategy),
                    parts,
                    np.flatnonzero(blank.known),
                    *inputs,
                ]
            )
            self._start = _Learned(blank, _evidence_digest(blank), 0), Checkpoints(self._folder, recipe)
            self._kept, self._ahead, self._unsaved = {}, {}, set()
        lineage = self._feed.lineage(participant)
        if participant not in self._kept or self._lineages[participant] != lineage:
            self._lineages[participant] = lineage
            self._ahead.pop(participant, None)
            self._unsaved.discard(participant)
            self._kept[participant] = self._checkpointed(participant) or self._blank
        return self._kept[participant]

    def _checkpointed(self, participant: str) -> _Learned | None:
        if not (
            found := self._checkpoints.restore(_digest(self._lineages[participant]), self._blank.model.state)
        ):
            return None
        (position, digest, steps), state = found
        position = Position(*position)
        # The database may have been put back to an earlier copy, and have gone on differently.
        if np.any(np.greater(position, self._feed.latest(participant))):
            return None
        model = self._feed.given(self._blank.model, participant, position)
        if _evidence_digest(model) != digest:
            return None
        return _Learned(dataclasses.replace(model, state=state), digest, steps)

    def _reach(self, participant: str, position: Position) -> _Learned:
        kept, ahead = self._kept[participant], self._ahead.get(participant)
        for known in filter(None, (kept, ahead)):
            if known.model.position == position:
                return known
        model = self._feed.given(kept.model, participant, position)
        digest = _evidence_digest(model)
        if same := next((each for each in (kept, ahead) if each and each.digest == digest), None):
            learned = same._replace(model=dataclasses.replace(model, state=same.model.state))
        else:
            learned = _Learned(self._updated(participant, model, digest), digest, kept.steps + 1)
        self._ahead[participant] = learned
        return learned

    def _updated(self, participant: str, model: Model, digest: str) -> Model:
        kept = self._kept[participant]
        if not model.has_evidence:
            return dataclasses.replace(model, state=self._blank.model.state)
        if participant not in self._ahead:
            found = self._checkpoints.restore(_digest([*self._lineages[participant], "ahead"]), model.state)
            if found and found[0] == self._origin(kept, digest):
                return dataclasses.replace(model, state=found[1])
        if self._feed.must_forget(participant, kept.model.position, model.position):
            kept = self._blank
            model = dataclasses.replace(model, state=kept.model.state)
        answers = model.transcript.size
        with bars.learning(answers, answers - kept.model.transcript.size, is_first=not kept.steps):
            model = model.updated(self._seed, kept.steps)
        self._unsaved.add(participant)
        return model

    @staticmethod
    def _origin(kept: _Learned, digest: str) -> list[object]:
        return [kept.digest, kept.steps, digest]
