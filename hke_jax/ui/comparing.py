"""Comparing the people who have answered."""

from hke_jax.storage.rows import EVERYONE
from hke_jax.study import people
from hke_jax.study.study import Study
from hke_jax.ui.background import Background
from hke_jax.ui.media import describe
from hke_jax.ui.protocol import Json, number
from hke_jax.ui.view import TYPICAL

_DISAGREEMENTS_SHOWN = 20


class Comparing:
    def __init__(self, study: Study, background: Background) -> None:
        self._study, self._background = study, background

    def compare(self) -> Json:
        """Each person's record, and the nodes on which their trees differ."""
        study, names = self._study, people.people(self._study)
        is_behind = any(map(self._background.is_behind, (EVERYONE, *names)))
        learned = {owner: self._background.latest(owner) for owner in (EVERYONE, *names)}
        ready = {
            owner: study.curation.apply(owner, each).confirmed for owner, each in learned.items() if each
        }
        common = ready.pop(EVERYONE, None)
        rows = [
            {
                "name": name,
                "answered": study.log.transcript(name).size,
                "consistency": people.consistency(study, name)._asdict(),
                "agreement": number(people.agreement(ready[name].tree, common.tree))
                if common and name in ready
                else None,
            }
            for name in names
        ]
        differences = people.disagreements({name: each.tree for name, each in ready.items()})
        return {
            "people": rows,
            "learning": is_behind,
            "disagreements": [
                {
                    "person": person,
                    "lacking": lacking,
                    "name": ready[person].node_names.get(node),
                    "size": int(ready[person].tree.sizes[node]),
                    "items": describe(study.catalogue, ready[person].typical_items(node, TYPICAL)),
                }
                for person, node, lacking in differences[:_DISAGREEMENTS_SHOWN]
            ],
        }
