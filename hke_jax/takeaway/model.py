"""`load_model`, and what it returns."""

import contextlib
import dataclasses
import functools
import os
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array, Float

from hke_jax.adapting import classifier
from hke_jax.adapting.adaptation import encoded, pieces_of
from hke_jax.adapting.classifier import Classifier
from hke_jax.adapting.networks import HEAD, Features, Network, network_of
from hke_jax.data.inputs import Inputs
from hke_jax.data.items import Items, load_new_items
from hke_jax.data.tones import Scale, Tones
from hke_jax.encoders import backbones
from hke_jax.encoders.encoding import Encoding
from hke_jax.encoders.pretrained import Params
from hke_jax.encoders.spec import BackboneSpec
from hke_jax.errors import InputError
from hke_jax.hierarchy.labels import Label
from hke_jax.models.strategy import Placement
from hke_jax.takeaway import folder as folders
from hke_jax.takeaway.folder import Description


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ExportedModel:
    """An encoder, and a classifier on its features. `items` are of any source that a study takes.

    `params` is a pytree of floats, under "encoder" and "classifier". No other attribute is public.
    """

    params: Params
    description: Description
    spec: BackboneSpec | None
    network: Network
    trusted: str | None = None

    @property
    def labels(self) -> list[Label]:
        """One for each column of `log_probabilities`. The first is empty, for an item that fits nothing."""
        return list(self.description.labels)

    def predict(self, items: Any) -> tuple[list[Label], Float[np.ndarray, " items"]]:
        """Each item's label, and the probability that it is right. It is empty for one that fits nothing."""
        nodes, probabilities = self.place(items)
        label_of_node = dict(zip(self.description.nodes[::-1], self.labels[::-1], strict=True))
        return [label_of_node[node] for node in nodes.tolist()], probabilities

    def place(self, items: Any) -> Placement:
        """As `Study.place` did at the export. It also tells apart leaves that have no name."""
        return self.classifier.place(self.features(items))

    def embed(self, items: Any) -> Float[np.ndarray, "items dim"]:
        return self.classifier.embed(self.features(items))

    def features(self, items: Any) -> Features:
        """The encoder's own output, at its full width."""
        return encoded(self.network, self.params["encoder"], self._for_network(items))

    def inputs(self, items: Any) -> Any:
        """What `apply` takes: the tokens of texts, the pixels of pictures, or else features."""
        items = self._for_network(items)
        return self.network.inputs(pieces_of(self.network, items, range(len(items))))

    def apply(self, params: Params, inputs: Any) -> Float[Array, "items dim"]:
        """The embedding, as a pure function."""
        return classifier.embed(params["classifier"], self.network.apply(params["encoder"], inputs))

    def log_probabilities(self, params: Params, inputs: Any) -> Float[Array, "items labels"]:
        """Those of `labels`, as a pure function."""
        features = self.network.apply(params["encoder"], inputs)
        return classifier.log_probabilities(params["classifier"], features)

    def with_params(self, params: Params) -> Self:
        """The model after further training."""
        if jax.tree.map(np.shape, params) != jax.tree.map(np.shape, self.params):
            raise InputError(
                "These `params` differ from the model's in structure or shape; give all of them."
            )
        return dataclasses.replace(self, params=params)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Of the encoder, `params.safetensors` takes only the layers that are no longer as pretrained."""
        pretrained = self.network.params
        changed = {
            name: layer
            for name, layer in self.params["encoder"].items()
            if name not in pretrained
            or not jax.tree.all(jax.tree.map(np.array_equal, layer, pretrained[name]))
        }
        is_copied = self.spec and not (self.description.backbone or {})["model"]
        backbone = self.spec.model if self.spec and is_copied else None
        folders.write(
            Path(folder).expanduser(), self.description, self.params | {"encoder": changed}, backbone
        )

    @functools.cached_property
    def classifier(self) -> Classifier:
        return Classifier(self.params["classifier"], np.array(self.description.nodes))

    def _loaded(self, source: Any) -> Items:
        items = load_new_items(source, self.description.columns)
        if not len(items):
            raise InputError("There is no readable item among the new ones; check them.")
        return items.on_scales(Tones({key: Scale(*each) for key, each in self.description.scales.items()}))

    def _for_network(self, source: Any) -> Items:
        """The items, with the features that a head takes."""
        items, (kind, pixels) = self._loaded(source), (self.description.kind, self.description.pixels)
        is_encoded = self.spec or pixels
        if is_encoded and items.kind != kind and not (self.network is HEAD and items.kind == "abstract"):
            raise InputError(f"The new items are of the kind '{items.kind}'; give {kind} items.")
        if self.network is not HEAD:
            return items
        features = self._frozen(items) if is_encoded and items.kind == kind else items.features
        width = len(self.params["classifier"]["mean"])
        if features is None or features.shape[1] != width:
            raise InputError(f"This model takes {width} features an item; compute them as for its study.")
        return dataclasses.replace(items, features=features)

    def _frozen(self, items: Items) -> Features | None:
        pixels = self.description.pixels
        backbone = (
            backbones.backbone_of(self.spec, self.trusted)
            if self.spec
            else backbones.pixel_backbone(*pixels or ())
        )

        def refuse(item: int, error: Exception) -> None:
            raise error

        encoding = Encoding(backbone, items, items.digests(), np.ones(len(items), bool), (), refuse)
        with contextlib.closing(encoding):
            _, found = encoding.result()
        return found if self.spec else Inputs(len(items), images=found).vectors()


def load_model(folder: str | os.PathLike[str], *, backbone: str | None = None) -> ExportedModel:
    """Reads what `export_model` wrote. It needs no study, and runs no code from the folder.

    If the study's features came from "my_module:my_function", give that again as `backbone`.
    """
    description, params = folders.read(folder := Path(folder).expanduser().absolute())
    try:
        spec = BackboneSpec(**description.backbone) if description.backbone else None
        spec = spec and spec._replace(model=spec.model or str(folder / folders.BACKBONE))
        network = HEAD if description.has_head else network_of(spec)
        params["encoder"] = network.params | params.get("encoder", {})
        features = jax.ShapeDtypeStruct((1, len(params["classifier"]["mean"])), np.float32)
        outputs = jax.eval_shape(classifier.log_probabilities, params["classifier"], features).shape[1]
    except (KeyError, TypeError) as error:
        raise folders.damaged(folder, repr(error)) from error
    if not outputs == len(description.nodes) == len(description.labels):
        raise folders.damaged(folder, "its labels and its parameters differ in number")
    return ExportedModel(jax.device_put(params), description, spec, network, backbone)
