"""How far a tree has come, and what is best done next."""

from typing import Literal

import numpy as np

from hke_jax.models.strategy import Status
from hke_jax.storage.activity import seconds_at_work
from hke_jax.study.curation.audit import Audit, goal, is_of_labels, longest
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.learning.model import Model
from hke_jax.study.study import Study
from hke_jax.ui.protocol import Json, number

Step = Literal["answer", "name", "audit", "download"]

AUDIT_KINDS = ("check", "sort")
# The points that ten more minutes must add, for answering to be the next step.
_WORTHWHILE_GAIN = 1.0
# A curve stores a point whenever the minutes have grown by this many and by this share.
_LEAST_MINUTES, _LEAST_GROWTH = 0.25, 0.02


def estimates(study: Study, owner: str, model: Model | None) -> Json:
    """The model's own figures, which it may not have yet. `curve` is its accuracy over the minutes spent."""
    if model is None:
        curve = study.database.setting(_key(study, owner), [])
        return {"accuracy": curve[-1][1] if curve else None, "gain": None, "curve": curve}
    accuracy = number(model.status.accuracy)
    if accuracy is None:
        return {"accuracy": None, "gain": None, "curve": []}
    minutes = round(seconds_at_work(study.database, model.transcript.names, model.learned_answer) / 60, 3)
    earlier = [point for point in study.database.setting(_key(study, owner), []) if point[0] < minutes]
    return {"accuracy": accuracy, "gain": number(model.status.gain), "curve": [*earlier, [minutes, accuracy]]}


def keep_curve(study: Study, owner: str, curve: list[list[float]]) -> None:
    """Earlier models are gone, so their points cannot be computed again."""
    if not curve or curve == study.database.setting(_key(study, owner)):
        return
    before = curve[-2][0] if len(curve) > 1 else 0
    if curve[-1][0] >= max(before + _LEAST_MINUTES, before * (1 + _LEAST_GROWTH)):
        study.database.store_setting(_key(study, owner), curve)


def audit_state(study: Study, curated: CuratedTree, own: Audit | None) -> Json:
    """The `result` of the audit that speaks for these labels, and how far the page's `own` has come."""
    latest, of_labels = study.audits.latest(curated), is_of_labels(curated, AUDIT_KINDS)
    done, (screens, most) = (own.done, goal(own, curated)) if own else (0, (longest(of_labels), np.inf))
    found = {
        "of_labels": latest.is_of_labels,
        "twins": latest.twins,
        "corrected": latest.corrected,
        "changed": latest.changed,
    }
    return {
        "result": latest.accuracy._asdict() | found if latest.accuracy.screens else None,
        "is_outdated": latest.is_outdated,
        "of_labels": of_labels,
        "done": done,
        "goal": screens,
        "has_more": done < most,
    }


def next_steps(status: Status, unchecked: int, unnamed: int, audit: Json) -> list[Step]:
    """The best one first. After "answer" comes the one for someone who cannot or will not answer more."""
    is_audited = audit["of_labels"] and audit["result"] and audit["result"]["of_labels"]
    if is_audited and audit["done"] >= audit["goal"]:
        return ["download"]
    if is_audited and not audit["result"]["answers_since"]:
        return ["audit"]
    gain = status.gain
    is_worthwhile = bool(unchecked) and not status.settled if np.isnan(gain) else gain >= _WORTHWHILE_GAIN
    later: Step = "audit" if audit["of_labels"] and not unnamed else "name"
    return ["answer", later] if is_worthwhile else [later]


def _key(study: Study, owner: str) -> str:
    return f"estimates:{study.log.names().first(owner)}"
