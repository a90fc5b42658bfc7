"""What a model is to learn from a study's record, and when."""

import bisect
import dataclasses
import logging
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from hke_jax.data.stated import Stated
from hke_jax.errors import InputError
from hke_jax.storage.log import Log, Position
from hke_jax.storage.statements import Statement
from hke_jax.study.curation.curation import Curation
from hke_jax.study.learning.model import Model

TextFeatures = Callable[[Sequence[str]], Float[np.ndarray, "texts features"] | None]


class EvidenceFeed:
    def __init__(self, log: Log, curation: Curation, text_features: TextFeatures) -> None:
        self._log, self._curation, self._text_features = log, curation, text_features
        self._name_features: dict[str, Float[np.ndarray, " features"]] = {}

    def latest(self, participant: str) -> Position:
        last = max((each.id for each in self._statements(participant)[-1:]), default=0)
        return Position(self._log.last_answer(participant), last, self._log.people.last())

    def for_asking(self, participant: str, learned: Position) -> Position:
        """All there is, unless an audit was the last thing done, whose labels are to stay as they are."""
        latest = self.latest(participant)
        is_audited = self._log.last_ordinary(participant) < latest.answer
        is_edited = any(each.after_answer >= latest.answer for each in self._statements(participant)[-1:])
        return self.due(participant, learned) if is_audited and not is_edited else latest

    def lineage(self, participant: str) -> list[object]:
        return self._log.names().lineage(participant)

    def due(self, participant: str, learned: Position) -> Position:
        """Every answer, and the statements that came before an ordinary one.

        So an edit of the tree changes at once only what it names. Known labels are given to be learned from,
        and a statement that was learned and then taken back must be unlearned, so these do not wait.
        """
        answer, rows = self._log.last_ordinary(participant), self._curation.of_tree(participant)
        followed = bisect.bisect_left(rows.learnable, answer, key=lambda each: each.after_answer)
        last = max(learned.statement, rows.last_labels, rows.learnable[followed - 1].id if followed else 0)
        for each in rows.undoing:
            if each.detail["statement"] <= last:
                last = max(last, each.id)
        return Position(self._log.last_answer(participant), last, self._log.people.last())

    def must_forget(self, participant: str, learned: Position, position: Position) -> bool:
        """Whether people were excluded or edits taken back since, whose leaves would outlast them."""
        rows = {each.id: each for each in self._statements(participant) if each.id <= position.statement}
        undone = (
            rows[each.detail["statement"]]
            for each in rows.values()
            if each.action == "withdraw" and each.detail["statement"] <= learned.statement < each.id
        )
        before, now = (self._log.uncounted(participant, each) for each in (learned, position))
        return before != now or any(each.action not in ("name", "delete") for each in undone)

    def given(self, model: Model, participant: str, position: Position) -> Model:
        """The model with the evidence as it stood then, which it has not yet learned.

        An audit must not change what it measures, so its answers are evidence only once another follows them.
        """
        record, last = (
            self._curation.record(participant, position),
            self._log.last_ordinary(participant, position),
        )
        told, left_out = (
            record.told.without_superseded(),
            self._curation.left_out(record.size, position.statement),
        )
        model = model.for_items(record.size).given(
            told.where(told.ids <= last), record, np.flatnonzero(left_out)
        )
        return dataclasses.replace(
            model,
            evidence=model.evidence._replace(stated=self._with_name_features(model)),
            transcript=told.renumbered(model.scope.row_of_item)
            if last < position.answer
            else model.transcript,
            position=position,
            learned_answer=last,
        )

    def _statements(self, participant: str) -> Sequence[Statement]:
        return self._curation.of_tree(participant).learnable

    def _with_name_features(self, model: Model) -> Stated:
        stated = model.evidence.stated
        named = [group for group, name in enumerate(stated.names) if name]
        try:
            frozen = self._encoded(names := [stated.names[group].replace("_", " ") for group in named])
            encoded = None if frozen is None else model.text_features(names, frozen)
        except InputError as error:  # The items' features may come from a cache, with no model at hand.
            logging.getLogger("hke_jax").warning("Going on without the text features of names. %s", error)
            encoded = None
        if encoded is None:
            return stated
        features = np.zeros((len(stated.names), encoded.shape[1]), encoded.dtype)
        features[named] = encoded
        return stated._replace(name_features=features)

    def _encoded(self, names: list[str]) -> Float[np.ndarray, "names features"] | None:
        """Each name is encoded once, since nearly every sort brings an update."""
        if new := [name for name in names if name not in self._name_features]:
            if (features := self._text_features(new)) is None:
                return None
            self._name_features.update(zip(new, features, strict=True))
        return np.array([self._name_features[name] for name in names]) if names else None
