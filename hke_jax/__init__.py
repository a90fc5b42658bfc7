"""Learn an embedding and an expert's tree of concepts from few odd-one-out answers.

The names here are the public interface. They load on first use, which keeps start-up quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

_EXPORTS = {
    "config": ["Config", "load_config"],
    "core.badge": ["select_badge"],
    "core.candidates": ["candidate_entropies"],
    "core.dirichlet": ["dirichlet_belief", "dirichlet_mean", "dirichlet_variance"],
    "core.distances": [
        "centroidal_distances",
        "euclidean_distances",
        "gradient_distances",
        "oriented_distances",
    ],
    "core.fps": ["farthest_point_sampling", "farthest_point_sampling_by_rows"],
    "core.gradients": ["gradient_embeddings"],
    "core.losses": ["dual_triplet_loss", "exponential_loss", "triplet_loss"],
    "core.margins": ["adaptive_margin"],
    "screens.batch": ["ScreenBatch"],
    "screens.likelihood": ["screen_log_likelihood"],
    "screens.participant": ["simulate_answers"],
    "core.selection": ["select_decorrelated"],
    "core.uncertainty": [
        "odd_one_out_entropy",
        "odd_one_out_probabilities",
        "triplet_entropy",
        "triplet_probability",
    ],
    "screens.screen": ["Screen"],
    "errors": ["InputError"],
    "hierarchy.builders": ["average_linkage_tree", "divisive_tree"],
    "hierarchy.matching": ["label_accuracy"],
    "hierarchy.measures": ["class_purity", "hierarchy_purity", "node_accuracy", "node_f1"],
    "hierarchy.tree": ["Tree"],
    "participants.replayed": ["ReplayedParticipant"],
    "participants.virtual": ["VirtualParticipant"],
    "report.export": ["export_study"],
    "models.strategy": ["Placement", "Status", "Strategy"],
    "models.progress": ["report_progress"],
    "models.registry": ["make_strategy"],
    "study.people.programs": ["ask_program"],
    "study.study": ["Study"],
    "ui.notebook": ["answer_widget"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
_MODULES = ["concept_model", "smooth_model"]
__all__ = [*_MODULE_OF, *_MODULES]

if TYPE_CHECKING:
    from hke_jax import concept_model, smooth_model
    from hke_jax.config import Config, load_config
    from hke_jax.core.badge import select_badge
    from hke_jax.core.candidates import candidate_entropies
    from hke_jax.core.dirichlet import dirichlet_belief, dirichlet_mean, dirichlet_variance
    from hke_jax.core.distances import (
        centroidal_distances,
        euclidean_distances,
        gradient_distances,
        oriented_distances,
    )
    from hke_jax.core.fps import farthest_point_sampling, farthest_point_sampling_by_rows
    from hke_jax.core.gradients import gradient_embeddings
    from hke_jax.core.losses import dual_triplet_loss, exponential_loss, triplet_loss
    from hke_jax.core.margins import adaptive_margin
    from hke_jax.core.selection import select_decorrelated
    from hke_jax.core.uncertainty import (
        odd_one_out_entropy,
        odd_one_out_probabilities,
        triplet_entropy,
        triplet_probability,
    )
    from hke_jax.errors import InputError
    from hke_jax.hierarchy.builders import average_linkage_tree, divisive_tree
    from hke_jax.hierarchy.matching import label_accuracy
    from hke_jax.hierarchy.measures import class_purity, hierarchy_purity, node_accuracy, node_f1
    from hke_jax.hierarchy.tree import Tree
    from hke_jax.models.progress import report_progress
    from hke_jax.models.registry import make_strategy
    from hke_jax.models.strategy import Placement, Status, Strategy
    from hke_jax.participants.replayed import ReplayedParticipant
    from hke_jax.participants.virtual import VirtualParticipant
    from hke_jax.report.export import export_study
    from hke_jax.screens.batch import ScreenBatch
    from hke_jax.screens.likelihood import screen_log_likelihood
    from hke_jax.screens.participant import simulate_answers
    from hke_jax.screens.screen import Screen
    from hke_jax.study.people.programs import ask_program
    from hke_jax.study.study import Study
    from hke_jax.ui.notebook import answer_widget


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
