"""The flags that shape a study's screens, which it keeps from one sitting to the next."""

import numbers
from typing import Any, NamedTuple, Self

from hke_jax.config import Config
from hke_jax.errors import InputError
from hke_jax.screens.kind import KINDS
from hke_jax.study.study import Study

# The `kind` that stands for several, among which the model chooses.
SCREENS = "screens"
_MIXED = ("triplet", "check", "sort")
_SETTING = "asking"
_ANCHORED_QUESTION = "Which of the two is more like the first?"


class Asking(NamedTuple):
    """How people are asked.

    Attributes:
        kind: `SCREENS`, or one kind of screen alone.
        budget: the most answers that each person gives.
        checks: the most questions that each person is asked again, to measure their consistency.
        together: whether the common model chooses everyone's questions, rather than each one's own.
            By default it chooses all but forced triplets.
    """

    kind: str = SCREENS
    budget: int | None = None
    checks: int = 4
    together: bool | None = None

    @property
    def kinds(self) -> tuple[str, ...]:
        return _MIXED if self.kind == SCREENS else (self.kind,)

    def checked(self) -> Self:
        if self.kind not in (known := [SCREENS, *KINDS]):
            raise InputError(f"There is no kind {self.kind!r}; choose one of {', '.join(map(repr, known))}.")
        if self.budget is not None and (not isinstance(self.budget, numbers.Integral) or self.budget < 1):
            raise InputError(
                f"The setting 'budget' must be a whole number of at least 1, not {self.budget!r}."
            )
        return self._replace(budget=self.budget and int(self.budget))


def stored_asking(study: Study, **flags: Any) -> Asking:
    """The study's own flags, with any that are given in their place."""
    merged = study.database.setting(_SETTING, {}) | flags
    return Asking(**{name: merged[name] for name in Asking._fields if name in merged}).checked()


def resume(study: Study, question: str | None = None, **flags: Any) -> Asking:
    """As `stored_asking`, and the study keeps those that are given."""
    before, asking = study.database.setting(_SETTING, {}), stored_asking(study, **flags)
    worded_for = asking.kind if question is not None else before.get("worded_for") or asking.kind
    with study.database.transaction():
        if question is not None:
            study.change_settings(question=question)
        if (now := asking._asdict() | {"worded_for": worded_for}) != before:
            study.database.store_setting(_SETTING, now)
    return asking


def own_wording(study: Study, kind: str) -> str | None:
    """The study's own question, unless it asks for the nearer item and `kind` for the odd, or the reverse."""
    worded_for = study.database.setting(_SETTING, {}).get("worded_for") or kind
    fits = (worded_for == "anchored") == (kind == "anchored")
    return study.config.question if fits and study.config.question != Config.question else None


def wording(study: Study, kind: str) -> str:
    return own_wording(study, kind) or (_ANCHORED_QUESTION if kind == "anchored" else Config.question)
