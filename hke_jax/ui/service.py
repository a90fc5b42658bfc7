"""All that the page may ask of a study, whether over HTTP or a notebook's own channel."""

import reprlib
import sqlite3
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from hke_jax.bars import under_way
from hke_jax.errors import InputError
from hke_jax.storage.records import EVERYONE
from hke_jax.study.learning.background import Background
from hke_jax.study.people import comparison as people
from hke_jax.study.study import Study
from hke_jax.ui.answering.answering import Answering
from hke_jax.ui.answering.asking import SCREENS, Asking, own_wording, wording
from hke_jax.ui.media import open_media
from hke_jax.ui.people.comparing import Comparing
from hke_jax.ui.people.roster import Roster
from hke_jax.ui.protocol import File, Json, checked_arguments
from hke_jax.ui.tree.downloads import Downloads
from hke_jax.ui.tree.editing import Editing
from hke_jax.ui.tree.finding import Finding
from hke_jax.ui.tree.trees import TreeCalls
from hke_jax.ui.tree.views import Views
from hke_jax.ui.tree.visits import Visits

Result = TypeVar("Result")


class Service:
    """No call waits for a model. `Asking` explains the arguments but the last.

    Args:
        needs_name: whether a person must give a name before answering.
    """

    def __init__(
        self,
        study: Study,
        kind: str = SCREENS,
        budget: int | None = None,
        checks: int = 4,
        together: bool | None = None,
        needs_name: bool = False,
    ) -> None:
        self.study, self._needs_name = study, needs_name
        self._asking = asking = Asking(kind, budget, checks, together).checked()
        self._background = background = Background(study)
        views = Views(study, background)
        self.answering = answering = Answering(study, background, views, asking)
        trees = TreeCalls(study, background, views)
        editing, visits = Editing(study, views), Visits(study, views)
        finding, roster = Finding(study, views, visits), Roster(study)
        self._calls = by_name(
            *(self.about, self.work, Comparing(study, background).compare),
            *(answering.screen, answering.reply, answering.take_back, answering.news),
            *(answering.put_back, answering.label_details, answering.rename_label),
            *(answering.name_examples, answering.leave_out_item, answering.take_back_edits),
            *(trees.tree, trees.tree_news, trees.typical, trees.suggestions, visits.visit),
            *(finding.items, finding.item_numbers),
            *(editing.name, editing.move_items, editing.move_node, editing.new_group),
            *(editing.split, editing.merge, editing.leave_out_items, editing.bring_back_items),
            *(editing.history, editing.withdraw, editing.release, editing.reaffirm),
            *(editing.confirm, editing.delete_group, editing.dependents),
            *(roster.whois, roster.present_name, roster.person_details),
            *(roster.exclude_person, roster.include_person),
            *(roster.rename_person, roster.merge_people, roster.separate_person),
        )
        self._files = by_name(self.media, Downloads(study, background, views).download)
        background.latest(EVERYONE)

    def call(self, name: str, arguments: object) -> Json:
        return self.run(self._calls, name, arguments) or {}

    def fetch(self, name: str, arguments: object) -> File:
        """A call whose result is a file."""
        return self.run(self._files, name, arguments)

    def about(self) -> Json:
        study, kind = self.study, self._asking.kind
        items, told = study.catalogue.items, study.log.transcript(EVERYONE)
        programs = {told.names[each] for each in told.programs}
        return {
            "identity": study.database.setting("identity"),
            "title": study.workdir.name,
            "kind": kind,
            "question": wording(study, kind),
            "own_question": own_wording(study, SCREENS),
            "item_kind": items.kind,
            "encodes_texts": items.kind == "text" and items.features is None,
            "budget": self._asking.budget,
            "needs_name": self._needs_name,
            "people": [name for name in people.people(study) if name not in programs],
        }

    def work(self) -> Json:
        """What has been under way for some seconds."""
        return {"steps": [each._asdict() for each in under_way()]}

    def media(self, item: int, size: str) -> File:
        return open_media(self.study.catalogue, item, size)

    def close(self) -> None:
        self._background.close()

    def run(self, calls: Mapping[str, Callable[..., Result]], name: str, arguments: object) -> Result:
        if name not in calls:
            raise InputError(f"There is no request {reprlib.repr(name)}; reload the page.")
        try:
            return calls[name](**self._with_present_names(checked_arguments(calls[name], arguments)))
        except OverflowError as error:  # SQLite's integers have 64 bits.
            raise InputError(f"The request {name!r} has too large a number; reload the page.") from error
        except sqlite3.Error as error:
            raise InputError(
                f"Not saved, as {self.study.database.path} cannot be used ({error}); mend it and try again."
            ) from error

    def _with_present_names(self, arguments: Json) -> Json:
        """A tab that was open during a rename or a merge still sends the former name."""
        current = self.study.log.names().current
        present = {
            key: current(arguments[key]) for key in ("person", "owner", "author") if arguments.get(key)
        }
        if focus := arguments.get("focus"):
            present["focus"] = msgspec.structs.replace(focus, owner=current(focus.owner))
        return arguments | present


def by_name(*calls: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    return {call.__name__: call for call in calls}
