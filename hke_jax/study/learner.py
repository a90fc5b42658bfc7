"""Keeps each participant's model up to date, and the same after a restart."""

import dataclasses
import hashlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

import hke_jax
from hke_jax.config import Config
from hke_jax.data.inputs import Inputs
from hke_jax.data.transcript import Transcript
from hke_jax.storage.checkpoints import restore_checkpoint, save_checkpoint
from hke_jax.storage.database import Database
from hke_jax.storage.lessons import Lesson, add_lesson, read_lessons
from hke_jax.strategies.base import Strategy
from hke_jax.study.model import Model

# A checkpoint is worth writing once replaying the lessons since the last one would take this long.
_SECONDS_BETWEEN_CHECKPOINTS = 10.0
_SECONDS_WORTH_KEEPING = 2.0
_NO_LESSON = Lesson(0, 0)


@dataclasses.dataclass
class _Progress:
    model: Model
    lessons: int
    unsaved_seconds: float = 0.0


def _digest(parts: Sequence[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


class Learner:
    """The models of one set of inputs.

    A model is a pure function of the seed, the inputs and its lessons, and the database records each
    lesson. So any process can rebuild it exactly, from a checkpoint or from nothing.
    """

    def __init__(
        self,
        strategy: Strategy,
        config: Config,
        key: PRNGKeyArray,
        inputs: Inputs,
        row_of_item: Int[np.ndarray, " items"],
        database: Database,
        answers_at: Callable[[str, Lesson], Transcript],
        checkpoints: Path,
    ) -> None:
        self.inputs = inputs
        self._database, self._answers_at, self._checkpoints = database, answers_at, checkpoints
        arrays = [array for array in (row_of_item, inputs.features, inputs.images) if array is not None]
        self._fingerprint = _digest([np.ascontiguousarray(array).data for array in arrays])
        prepare_key, init_key, self._update_key = jax.random.split(key, 3)
        self._blank = Model.blank(strategy, prepare_key, init_key, inputs, row_of_item)
        # A checkpoint made with other settings, or of a state with other parts, is never even looked at.
        settings = dataclasses.asdict(config.replace(question=""))
        parts = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(self._blank.state)]
        self._recipe = hke_jax.__version__, settings, parts
        self._progress: dict[str, _Progress] = {}

    def model(self, participant: str, latest: Lesson) -> Model:
        """The participant's model, having learned from all up to `latest`."""
        lessons = read_lessons(self._database, participant, self._fingerprint)
        if latest > (lessons[-1] if lessons else _NO_LESSON):
            add_lesson(self._database, participant, self._fingerprint, latest)
            lessons = read_lessons(self._database, participant, self._fingerprint)
        if participant not in self._progress:
            self._progress[participant] = self._restore(participant, lessons)
        progress = self._progress[participant]
        for lesson in lessons[progress.lessons :]:
            started = time.monotonic()
            transcript = self._transcript(participant, lesson)
            key = jax.random.fold_in(self._update_key, progress.lessons)
            progress.model = progress.model.taught(key, transcript) if transcript.size else self._blank
            progress.lessons += 1
            progress.unsaved_seconds += time.monotonic() - started
        self.save(_SECONDS_BETWEEN_CHECKPOINTS)
        return progress.model

    def save(self, unsaved_seconds: float = _SECONDS_WORTH_KEEPING) -> None:
        """Checkpoints the models that have done at least this much work since their last checkpoint."""
        for participant, progress in self._progress.items():
            if progress.unsaved_seconds >= unsaved_seconds:
                save_checkpoint(self._folder(participant), progress.lessons, progress.model.state)
                progress.unsaved_seconds = 0.0

    def _restore(self, participant: str, lessons: list[Lesson]) -> _Progress:
        done, state = restore_checkpoint(self._folder(participant), len(lessons), self._blank.state)
        transcript = self._transcript(participant, lessons[done - 1] if done else _NO_LESSON)
        return _Progress(self._blank.given(transcript, state), done)

    def _transcript(self, participant: str, lesson: Lesson) -> Transcript:
        return self._answers_at(participant, lesson).renumbered(self._blank.row_of_item)

    def _folder(self, participant: str) -> Path:
        # The study's identity keeps out what an earlier study left in this folder.
        owner = self._database.setting("identity"), self._recipe, self._fingerprint, participant
        return self._checkpoints / _digest([repr(owner).encode()])
