"""Reading trees: their outlines, their groups' examples, and names to suggest."""

from hke_jax.study.learning.background import Background
from hke_jax.study.people import comparison as people
from hke_jax.study.programs.proposals import Proposals, proposal_count
from hke_jax.study.study import Study
from hke_jax.ui.media import describe
from hke_jax.ui.protocol import Json
from hke_jax.ui.tree.naming import NameSuggester
from hke_jax.ui.tree.view import View
from hke_jax.ui.tree.views import Views


class TreeCalls:
    def __init__(self, study: Study, background: Background, views: Views) -> None:
        self._study, self._background, self._views = study, background, views
        self._suggester: NameSuggester | None = None

    def tree(self, owner: str, version: str = "") -> Json:
        """The latest tree there is; none until the first model is ready. `version` is still on show."""
        view, news = self._latest(owner, version)
        return news | {"tree": view and self._views.show(view)}

    def tree_news(self, owner: str, version: str = "") -> Json:
        """Only enough to tell whether there is a newer tree, and how far it has come."""
        view, news = self._latest(owner, version)
        return news | {
            "version": view and view.version,
            "shape": view and view.shape,
            "progress": view and view.progress,
        }

    def typical(self, owner: str, version: str, nodes: list[int]) -> Json:
        view = self._views.seen(owner, version)
        return {"items": [describe(self._study.catalogue, view.examples(view.node(each))) for each in nodes]}

    def suggestions(self, owner: str, version: str) -> Json:
        """A name for each node; empty where it has one, or where nothing sets it apart.

        `proposed` and `parents` are a language model's, as pairs of a node and a name.
        """
        view, items = self._views.seen(owner, version), self._study.catalogue.items
        if self._suggester is None or self._suggester.items is not items:
            self._suggester = NameSuggester(items)
        curated, is_minor = view.curated, view.tree.suggested | view.is_tentative
        proposals = Proposals(self._study.database)
        return {
            "names": self._suggester.suggest(view.tree, curated.placed, curated.node_names, is_minor),
            "proposed": list(proposals.names(curated).items()),
            "parents": list(proposals.parents(curated).items()),
        }

    def _latest(self, owner: str, version: str) -> tuple[View | None, Json]:
        self._views.keep(owner, version)
        self._background.submit("rescan", self._study.rescan)
        is_behind = self._background.is_behind(owner)  # First, or a model might arrive in between.
        return self._views.latest(owner), {
            "learning": is_behind,
            "trouble": self._background.trouble,
            "proposals": proposal_count(self._study.database),
            "people": people.people(self._study),
        }
