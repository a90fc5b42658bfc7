"""What a person sees while a model is made of many answers."""

import contextlib
import math
import threading
from collections.abc import Iterator

from hke_jax.bars import progress_bar
from hke_jax.models.progress import listening

# Work on fewer answers than this shows nothing.
_MANY_ANSWERS = 200
_TICK_SECONDS = 1


@contextlib.contextmanager
def preparing(answers: int) -> Iterator[None]:
    """A clock, since compilation tells nothing of its progress."""
    if answers < _MANY_ANSWERS:
        yield
        return
    done = threading.Event()
    with progress_bar(bar_format="Preparing the model [{elapsed}]", leave=False, miniters=0) as bar:

        def tick() -> None:
            while not done.wait(_TICK_SECONDS):
                bar.update(0)

        (clock := threading.Thread(target=tick, name="hke-clock", daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            clock.join()


@contextlib.contextmanager
def learning(answers: int, new: int, is_first: bool) -> Iterator[None]:
    """A bar that follows the strategy's reports."""
    # A bar with a delay shows only once progress is reported, which comes late when a study is opened.
    delay = math.inf if new < _MANY_ANSWERS else 0 if is_first else 2
    with progress_bar(desc="Learning", total=answers, unit="answer", delay=delay, leave=False) as bar:

        def show(learned: int, total: int) -> None:
            bar.total = total
            bar.update(learned - bar.n)

        with listening(show):
            yield
