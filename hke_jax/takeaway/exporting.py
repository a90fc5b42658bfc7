"""`export_model`: what a study has learned, without the study."""

import os

from hke_jax.adapting.networks import HEAD, network_of
from hke_jax.encoders import backbones
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import node_labels
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.study import Participant, Study
from hke_jax.takeaway.folder import FORMAT, Description
from hke_jax.takeaway.model import ExportedModel


def export_model(study: Study, folder: str | os.PathLike[str], participant: Participant = None) -> None:
    """Writes a folder for `load_model`, as `hke export --model` does. It has no items, answers or people."""
    model_of(study, study.curated(participant)).save(folder)


def model_of(study: Study, curated: CuratedTree) -> ExportedModel:
    model, spec, items = curated.model, study.catalogue.spec, study.catalogue.items
    if not model.places_by_classifier:
        raise InputError(
            "Only a model that places new items by their features can be exported; give features, and use a"
            " strategy with no `place` of its own, such as the default."
        )
    params, nodes = curated.classifier
    network = network_of(model.scope.adaptation.spec if model.scope.adaptation else spec)
    label_of_node = node_labels(curated.tree, curated.node_names)
    is_copied = spec and backbones.flax_family(spec)
    description = Description(
        format=FORMAT,
        kind=items.kind,
        nodes=nodes.tolist(),
        labels=[label_of_node[node] if node else () for node in nodes],
        backbone=spec._replace(model="" if is_copied else spec.model)._asdict() if spec else None,
        has_head=network is HEAD,
        pixels=model.scope.frozen.images.shape[1:]
        if model.scope.frozen.features is None and model.scope.frozen.images is not None
        else None,
        columns=study.config.columns,
        scales={depth: (float(black), float(white)) for depth, (black, white) in items.tones.scales.items()},
    )
    encoder = network.params | (model.scope.adaptation.trained if model.scope.adaptation else {})
    return ExportedModel({"encoder": encoder, "classifier": params}, description, spec, network)
