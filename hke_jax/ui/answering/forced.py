"""The released calls for questions, which ask forced triplets whatever the page asks."""

from hke_jax.screens.answers import Kind
from hke_jax.ui.answering.answering import Answering
from hke_jax.ui.protocol import Json


class Forced:
    def __init__(self, answering: Answering, kind: Kind) -> None:
        self._answering, self._kind = answering, kind

    def question(self, person: str) -> Json:
        return self._answering.screen(person)

    def answer(self, person: str, question: int, choice: int | None, seconds: float) -> Json:
        """No `choice` is a skip."""
        return self._answering.reply(
            person, self._kind, question, None if choice is None else [choice], seconds
        )

    def undo(self, person: str, reply: int) -> Json:
        return self._answering.take_back(person, self._kind, reply)

    def progress(self, person: str) -> Json:
        return self._answering.news(person)
