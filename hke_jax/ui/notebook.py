"""The page as a notebook widget. It talks over the notebook's own channel, so it needs no port."""

import os
from typing import Any

from hke_jax.errors import InputError
from hke_jax.storage.ledgers import Form
from hke_jax.study.arguments import checked_name
from hke_jax.study.study import Participant, Study
from hke_jax.ui import assets
from hke_jax.ui.answering.asking import Asking
from hke_jax.ui.protocol import refusal
from hke_jax.ui.service import Service
from hke_jax.ui.snapshots import Snapshots


def answer_widget(
    study: Study,
    participant: Participant = None,
    kind: Form = "odd_one_out",
    budget: int | None = None,
    *,
    snapshots: str | os.PathLike[str] | None = None,
) -> Any:
    """The questions and the tree of `hke ask`, for Jupyter and Colab. End a cell with it, or `display` it.

    `kind="screens"` asks triplets and checks, as `hke ask` does; the other kinds are forced triplets.
    `budget` is the most answers that the participant gives. The study stays usable from other cells.
    With a folder as `snapshots`, `study.snapshot` saves to it every ten seconds in which anything changed.
    """
    try:
        import anywidget
        import traitlets
    except ImportError as error:
        raise InputError("The widget needs anywidget; run `pip install anywidget`.") from error

    class AnswerWidget(anywidget.AnyWidget):
        _esm, _css = assets.script("widget.js"), assets.style()
        person = traitlets.Unicode().tag(sync=True)

        def close(self) -> None:
            service.close()
            if saver is not None:
                saver.close()
            super().close()

    def respond(widget: AnswerWidget, request: dict[str, Any], buffers: object) -> None:
        reply, content = {"id": request.get("id")}, []
        try:
            if request["name"] in ("media", "download"):
                file = service.fetch(request["name"], request["arguments"])
                with file.content:
                    reply["result"], content = file.mimetype, [file.content.read()]
            else:
                reply["result"] = service.call(request["name"], request["arguments"])
        except Exception as error:  # Without a reply, the page would wait for ever.
            reply |= refusal(error)
        widget.send(reply, content)

    person = "" if participant is None else checked_name(str(participant))
    Asking(kind, budget).checked()  # Before any thread starts.
    saver = None if snapshots is None else Snapshots(study, snapshots)
    service = Service(study, kind, budget)
    widget = AnswerWidget(person=person)
    widget.on_msg(respond)
    return widget
