"""The page as a notebook widget. It talks over the notebook's own channel, so it needs no port."""

import os
from typing import Any

from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import checked_name
from hke_jax.study.study import Participant, Study
from hke_jax.ui import assets
from hke_jax.ui.answering.asking import stored_asking
from hke_jax.ui.protocol import refusal
from hke_jax.ui.service import Service
from hke_jax.ui.snapshots import Snapshots, default_folder


def answer_widget(
    study: Study,
    participant: Participant = None,
    kind: str | None = None,
    budget: int | None = None,
    *,
    snapshots: str | os.PathLike[str] | bool | None = None,
) -> Any:
    """The questions and the tree of `hke ask`, for Jupyter and Colab. End a cell with it, or `display` it.

    It asks what `hke ask` would, by the flags that the study keeps; `kind` and `budget`, the most answers
    that the participant gives, take their place here. The study stays usable from other cells.

    With a folder as `snapshots`, `study.snapshot` saves to it every ten seconds in which anything changed.
    On Colab, whose disk goes with its runtime, that is by default a folder on your Drive. False keeps none.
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
    flags = {name: value for name, value in (("kind", kind), ("budget", budget)) if value is not None}
    asking = stored_asking(study, **flags)  # Before any thread starts.
    folder = default_folder(study) if snapshots is None or snapshots is True else snapshots
    saver = Snapshots(study, folder) if folder else None
    service = Service(study, *asking)
    widget = AnswerWidget(person=person)
    widget.on_msg(respond)
    return widget
