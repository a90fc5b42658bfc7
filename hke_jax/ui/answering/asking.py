"""The flags that shape a study's screens, which it keeps from one sitting to the next."""

import numbers
import typing
from typing import Any, NamedTuple, Self

from hke_jax.config import Config
from hke_jax.errors import InputError
from hke_jax.storage.ledgers import Form
from hke_jax.storage.migrations.formats import FIRST_FORMAT
from hke_jax.study.study import Study

FORMS = typing.get_args(Form)

_SETTING, _FORMAT = "asking", 2
_ANCHORED_QUESTION = "Which of the two is more like the first?"


class Asking(NamedTuple):
    """How people are asked.

    Attributes:
        budget: the most answers that each person gives.
        checks: the most questions that each person is asked again, to measure their consistency.
        together: whether the common model chooses everyone's questions, rather than each one's own.
            By default it chooses screens, and not forced triplets.
    """

    kind: Form = "screens"
    budget: int | None = None
    checks: int = 4
    together: bool | None = None

    def checked(self) -> Self:
        if self.kind not in FORMS:
            raise InputError(f"There is no kind {self.kind!r}; choose one of {', '.join(map(repr, FORMS))}.")
        if self.budget is not None and (not isinstance(self.budget, numbers.Integral) or self.budget < 1):
            raise InputError(
                f"The setting 'budget' must be a whole number of at least 1, not {self.budget!r}."
            )
        return self._replace(budget=self.budget and int(self.budget))


def resume(study: Study, question: str | None = None, **flags: Any) -> Asking:
    """The study's own flags, with those that are given in their place from now on."""
    before = _stored(study)
    asking = Asking(**{name: flags.get(name, before[name]) for name in Asking._fields}).checked()
    is_reworded = question is not None or before["worded_for"] is None
    now = before | asking._asdict() | ({"worded_for": asking.kind} if is_reworded else {})
    with study.database.transaction():
        if question is not None:
            study.change_settings(question=question)
        if now != study.database.setting(_SETTING):
            study.database.store_setting(_SETTING, now)
    return asking


def own_wording(study: Study, kind: Form) -> str | None:
    """The study's own question, unless it asks for the nearer item and `kind` for the odd, or the reverse."""
    worded_for = _stored(study)["worded_for"] or kind
    fits = (worded_for == "anchored") == (kind == "anchored")
    return study.config.question if fits and study.config.question != Config.question else None


def wording(study: Study, kind: Form) -> str:
    return own_wording(study, kind) or (_ANCHORED_QUESTION if kind == "anchored" else Config.question)


def _stored(study: Study) -> dict[str, Any]:
    if stored := study.database.setting(_SETTING):
        if stored["format"] > _FORMAT:
            raise InputError(f"A later release has asked in {study.workdir}; upgrade hke_jax to go on.")
        # Format 1 stored False for the default too.
        together = stored["together"] if stored["format"] > 1 else stored["together"] or None
        return {**stored, "format": _FORMAT, "together": together}
    # Without stored flags, the questions that were asked show how the study went.
    last: Form | None = study.log.last_kind() or ("screens" if study.log.screens.count() else None)
    is_forced = last == "anchored" or study.database.setting(FIRST_FORMAT) == 1
    kind: Form = (last or "odd_one_out") if is_forced else "screens"
    return {"format": _FORMAT, **Asking(kind)._asdict(), "worded_for": last}
