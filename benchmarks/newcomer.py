"""One wait of `waiting.py`, in a process that has imported nothing. Each lap prints its processor time."""

import contextlib
import sys
import time
from collections.abc import Callable

_ALL_KINDS = ("triplet", "check", "sort")
# A first check shows about ten items.
READING_SECONDS = 20


def _lap() -> None:
    print(time.process_time(), flush=True)


def _until(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.05)
    _lap()


def first_screen(folder: str, features: str, pause: str) -> None:
    """And then, after a pause, the second round."""
    from hke_jax import Study

    with Study.create(folder, features) as study:
        [screen] = study.ask_screens(1, kinds=_ALL_KINDS)
        _lap()
        time.sleep(float(pause))
        _lap()
        study.tell_screens([screen], [["a name"] * len(screen.items) if screen.kind == "sort" else []])
        study.ask_screens(1, kinds=_ALL_KINDS)
        _lap()


def first_batch(folder: str, features: str) -> None:
    """The process then ends while the step is being compiled."""
    from hke_jax import Study

    with Study.create(folder, features) as study:
        study.ask_screens(20)
        _lap()
        time.sleep(3)
    _lap()


def first_on_page(folder: str, features: str) -> None:
    from hke_jax import Study
    from hke_jax.ui.service import Service

    with Study.create(folder, features) as study, contextlib.closing(Service(study)) as service:
        service.call("screen", {"person": "expert"})
        _until(lambda: service.call("news", {"person": "expert"})["model_ready"])


def reopened(folder: str) -> None:
    from hke_jax import Study

    _lap()
    with Study.open(folder) as study:
        study.tree()
        _lap()


def reopened_on_page(folder: str) -> None:
    """The tree, and then the model that edits and examples need."""
    from hke_jax import Study
    from hke_jax.ui.service import Service

    with Study.open(folder) as study, contextlib.closing(Service(study)) as service:
        _until(lambda: service.call("tree", {"owner": ""})["tree"])
        _until(lambda: not service.call("tree_news", {"owner": ""})["learning"])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
