"""All that a link may do, and all that it is told. Whatever is not named here, it never sees."""

import hashlib
import math
import re
import urllib.parse
from collections.abc import Sequence
from typing import Any

from hke_jax.storage.links import Link, Links, VisitorError
from hke_jax.ui.answering.answering import Labelled, Seconds
from hke_jax.ui.answering.focus import EVERYTHING, Focus
from hke_jax.ui.media import open_media
from hke_jax.ui.protocol import File, ForbiddenError, Json, WithdrawnError, checked_arguments
from hke_jax.ui.server.sharing import Sharing
from hke_jax.ui.service import Service, by_name

_ABOUT = ("title", "kind", "question", "own_question", "item_kind")
_STATE = ("seconds", "last_reply", "model_ready", "dropped")
_QUESTION = ("id", "kind", "examples", "offers", "unlikely", "reading", "left_out", "labels", "earlier")
# A platform's placeholder, such as {{%PID%}} or ${id}, would make one person of everybody.
_ID = re.compile(r"[^{}%$<>\[\]]{1,100}")


class Entrance:
    """The open link, which does nothing but give each visitor a link of their own."""

    def __init__(self, sharing: Sharing, link: Link) -> None:
        self._sharing, self._link = sharing, link

    def about(self) -> Json:
        return {"entrance": {"identity": self._link.salt, "parameter": self._link.terms.parameter}}

    def join(self, secret: str, visitor: str = "") -> Json:
        """`secret` is one that the browser keeps, and `visitor` the value of the link's parameter."""
        parameter, outside_id = self._link.terms.parameter, None
        if parameter:
            outside_id = " ".join(visitor.split())
            if not (_ID.fullmatch(outside_id) and outside_id.isprintable()):
                raise VisitorError(
                    f"This address lacks your id ({parameter}=…); open it from your invitation."
                )
            secret = f"{outside_id}\n{secret}"
        browser = f"${hashlib.sha256(secret.encode(errors='replace')).hexdigest()}"
        if (own_link := self._sharing.store.admit(self._link, browser, outside_id)) is None:
            raise WithdrawnError
        return {"token": self._sharing.token(own_link)}


class Guest:
    """A person's own link. Its calls take the arguments of the owner's, and pay no heed to `person`."""

    def __init__(self, service: Service, links: Links, link: Link) -> None:
        assert link.person is not None
        self._service, self._links, self._link, self._person = service, links, link, link.person
        self._answering = service.answering.until(self._is_complete)

    def about(self) -> Json:
        about, link = self._service.about(), self._link
        return {key: about[key] for key in _ABOUT} | {
            # What the browser keeps, such as unsent answers, stays with this link.
            "identity": link.salt,
            "budget": self._budget,
            "guest": self._name,
        }

    def screen(self, person: str = "", focus: Focus = EVERYTHING, wanted: int | None = None) -> Json:
        return self._told(self._answering.screen(self._person, _checked_focus(focus), wanted))

    def reply(
        self,
        question: int,
        answer: Any,
        seconds: Seconds,
        unsure: Sequence[int] = (),
        person: str = "",
        focus: Focus = EVERYTHING,
        labels: Labelled = (),
    ) -> Json:
        said = answer, seconds, unsure, _checked_focus(focus), labels
        return self._told(self._answering.reply(self._person, question, *said))

    def put_back(self, question: int, person: str = "", focus: Focus = EVERYTHING) -> Json:
        return self._told(self._answering.put_back(self._person, question, _checked_focus(focus)))

    def take_back(self, reply: int, person: str = "", focus: Focus = EVERYTHING) -> Json:
        if self._is_handed_in():
            raise ForbiddenError("These answers are handed in, and cannot be undone.")
        return self._told(self._answering.take_back(self._person, reply, _checked_focus(focus)))

    def news(self, person: str = "", focus: Focus = EVERYTHING, examples: Sequence[int] = ()) -> Json:
        news = self._answering.news(self._person, _checked_focus(focus))
        return {
            "person": self._name,
            "model_ready": news["model_ready"],
            "budget": self._budget,
            "upcoming": [],
        }

    def media(self, item: int, size: str) -> File:
        catalogue = self._service.study.catalogue
        if item >= len(catalogue) or not self._links.has_shown(self._link, item):
            raise ForbiddenError
        return open_media(catalogue, item, size, with_tags=False)

    @property
    def _name(self) -> str:
        """A visitor knows themselves by their id."""
        return self._link.outside_id or self._person

    @property
    def _budget(self) -> int | None:
        return min(filter(None, (self._answering.budget, self._link.terms.screens)), default=None)

    @property
    def _has_own_count(self) -> bool:
        return bool(self._link.terms.screens or self._link.outside_id)

    def _is_complete(self) -> bool:
        return self._has_own_count and self._links.answered(self._link) >= (self._budget or math.inf)

    def _is_handed_in(self) -> bool:
        terms = self._link.terms
        return bool(terms.code or terms.return_to) and self._answering.is_spent(self._person)

    def _told(self, state: Json) -> Json:
        """It has no upcoming items: the model may yet replace them, and they would then be nobody's."""
        link, question = self._link, state["question"]
        is_exhausted = state["model_ready"] or state["trouble"]
        is_over = question is None and (is_exhausted or self._answering.is_spent(self._person))
        return {key: state[key] for key in _STATE if key in state} | {
            "person": self._name,
            "question": question and self._question(question),
            "answered": self._links.answered(link) if self._has_own_count else state["answered"],
            "budget": self._budget,
            "upcoming": [],
            "ending": self._ending() if is_over else None,
            **({"last_reply": None} if is_over and self._is_handed_in() else {}),
        }

    def _question(self, question: Json) -> Json:
        """A file's name often gives its class away."""
        is_file = self._service.study.catalogue.items.kind in ("picture", "audio", "video")
        items = [
            {
                "id": item["id"],
                "name": f"Item {position}",
                "text": "" if is_file else item["text"],
                "digest": item["digest"],
            }
            for position, item in enumerate(question["items"], start=1)
        ]
        return {key: question[key] for key in _QUESTION} | {"items": items}

    def _ending(self) -> Json:
        terms, own_id = self._link.terms, urllib.parse.quote(self._name, safe="")
        return {"code": terms.code, "return_to": terms.return_to and terms.return_to.replace("{id}", own_id)}


class FormerGuest(Guest):
    """A withdrawn link, which may still hand in an answer that was given in time and could not be sent."""

    def call(self, name: str, arguments: object) -> Json:
        if name == "about":
            return {"identity": self._link.salt, "withdrawn": str(WithdrawnError())}
        if name == "reply":
            given = checked_arguments(self.reply, arguments)
            if self._links.was_in_time(self._link, given["question"], given["seconds"]):
                state = self._service.run(by_name(self.reply), name, arguments)
                raise WithdrawnError(is_saved=not state["dropped"])
        raise WithdrawnError

    def _is_complete(self) -> bool:
        return True


def _checked_focus(focus: Focus) -> Focus:
    if focus != EVERYTHING:
        raise ForbiddenError
    return focus
