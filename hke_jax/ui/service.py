"""All that the page may ask of a study, whether over HTTP or a notebook's own channel."""

import inspect
import numbers
import sqlite3
from collections.abc import Callable
from typing import Any

from hke_jax.config import Config
from hke_jax.data.answers import Kind, is_anchored
from hke_jax.errors import InputError
from hke_jax.storage.rows import EVERYONE
from hke_jax.study import people
from hke_jax.study.study import Study
from hke_jax.ui.answering import Answering, Reply
from hke_jax.ui.background import Background
from hke_jax.ui.trees import Trees

_ANCHORED_QUESTION = "Which of the two is more like the first?"


class Service:
    """No call waits for a model.

    Args:
        budget: the most answers that each person gives.
        checks: the most questions that each person is asked again, to measure their consistency.
        together: whether the common model chooses everyone's questions, rather than each one's own.
        needs_name: whether a person must give a name before answering.
    """

    def __init__(
        self,
        study: Study,
        kind: Kind = "odd_one_out",
        budget: int | None = None,
        checks: int = 4,
        together: bool = False,
        needs_name: bool = False,
    ) -> None:
        if budget is not None and (not isinstance(budget, numbers.Integral) or budget < 1):
            raise InputError(f"The setting 'budget' must be a whole number of at least 1, not {budget!r}.")
        self.study = study
        self._anchored, self._budget, self._needs_name = is_anchored(kind), budget and int(budget), needs_name
        self._background = Background(study)
        answering = Answering(study, self._background, kind, budget, checks, together)
        trees = Trees(study, self._background)
        calls: list[Callable[..., Reply | None]] = [
            *(self.about, study.leave_out, study.bring_back),
            *(answering.question, answering.answer, answering.undo, answering.progress),
            *(trees.tree, trees.typical, trees.members, trees.compare),
            *(trees.name, trees.move_items, trees.move_node, trees.withdraw),
            *(trees.release, trees.reaffirm),
            *(trees.leave_out_items, trees.bring_back_items),
        ]
        self._calls = {call.__name__: (call, inspect.signature(call)) for call in calls}
        self._background.latest(EVERYONE)

    def call(self, name: str, arguments: Any) -> Reply:
        try:
            call, signature = self._calls[name]
            signature.bind(**arguments)
        except (KeyError, TypeError) as error:
            raise InputError(f"The request {name!r} is not understood ({error}); reload the page.") from error
        if not all(isinstance(arguments.get(key, ""), str) for key in ("owner", "version", "author")):
            raise InputError("A tree's owner, version and author must be text; reload the page.")
        try:
            return call(**arguments) or {}
        except sqlite3.Error as error:
            raise InputError(
                f"Not saved, as {self.study.database.path} cannot be used ({error}); mend it and try again."
            ) from error

    def about(self) -> Reply:
        question = self.study.config.question
        return {
            "identity": self.study.database.setting("identity"),
            "title": self.study.workdir.name,
            "question": _ANCHORED_QUESTION if self._anchored and question == Config.question else question,
            "item_kind": self.study.catalogue.items.kind,
            "anchored": self._anchored,
            "budget": self._budget,
            "needs_name": self._needs_name,
            "people": people.people(self.study),
        }

    def close(self) -> None:
        self._background.close()
