"""The classifier that places and embeds new items. It is fitted to a study's tree, and then stands alone.

Its parameters hold centres of several items each, and no answers. An item is of a known concept if it passes
two logistic regressions on its cosines to the nearest centre and prototype. Both take held-out items as
positive cases. The negative ones are those items with their own class left out, which stand for an unknown
concept, and with each feature shuffled among them, which stand for nonsense.

In a large collection most places are a model's guesses, which would drown what people said, so they count for
little. The centres then learn from unlabelled items too, and are used alone where that foretells better.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy.special import logit, softmax

from hke_jax.adapting.networks import Features
from hke_jax.adapting.prototypes import (
    CENTRE_WEIGHT,
    SHARPNESS,
    Classes,
    Geometry,
    Regression,
    joining,
    totals,
)
from hke_jax.bars import progress_bar
from hke_jax.core.geometry import matmul, unit_rows
from hke_jax.encoders.pretrained import Params
from hke_jax.hierarchy.ranks import ranks_within
from hke_jax.models.neighbours import Points
from hke_jax.models.padding import in_chunks, padded
from hke_jax.models.strategy import Placement

_MOST_ITEMS, _MEMBERS = 8192, 3
_FOLDS, _ENOUGH_HELD_OUT = 5, 1000
_SCALES, _USUAL_SCALE = np.geomspace(1, 64, 49), 12
# Cosines alone differ less than a regression's scores, and need this many times the scale.
_CENTRES_SCALE = 8
# In a large collection: what a guess counts for beside a given item, and the regression's weight.
_GUESS_IMPORTANCE, _KERNEL_SHARE = 0.02, 0.5
# The shares of new items that are expected to be of an unknown concept, and to be nonsense.
_STRANGERS = np.array([0.05, 0.02])
_RIDGE, _AT_ONCE = 0.1, 512

Mask = Bool[np.ndarray, " items"]
Rows = Mask | slice
Fit = Callable[[Rows], Regression]


def _read(params: Params, features: Array) -> tuple[Array, Array, Array]:
    """The kernel, the classes' logits, and the log odds of passing each test."""
    points = Geometry(params["mean"], params["axes"])(features)
    to_prototypes, to_centres = (matmul(points, params[name].T) for name in ("prototypes", "centres"))
    kernel = jnp.exp(params["sharpness"] * (to_prototypes - 1))
    logits = params["scale"] * (matmul(kernel, params["weights"]) + CENTRE_WEIGHT * to_centres)
    nearest = jnp.stack([to_centres.max(axis=1), to_prototypes.max(axis=1)], axis=1)
    return kernel, logits, matmul(nearest, params["fit_weights"]) + params["fit_bias"]


def log_probabilities(params: Params, features: Array) -> Float[Array, "items 1+classes"]:
    """Of fitting nothing, and then of each class."""
    _, logits, odds = _read(params, features)
    passes, fails = jax.nn.log_sigmoid(odds), jax.nn.log_sigmoid(-odds)
    outside = jnp.logaddexp(fails[:, :1], passes[:, :1] + fails[:, 1:])
    return jnp.concatenate([outside, passes.sum(axis=1, keepdims=True) + jax.nn.log_softmax(logits)], axis=1)


def likeliest(params: Params, features: Array) -> Float[Array, "items 3"]:
    """The likeliest class's place in `nodes`, its probability, and that of fitting nothing."""
    _, logits, odds = _read(params, features)
    gaps, fits = logits - logits.max(axis=1, keepdims=True), jax.nn.log_sigmoid(odds).sum(axis=1)
    best = 1.0 + logits.argmax(axis=1)
    return jnp.stack([best, jnp.exp(fits) / jnp.exp(gaps).sum(axis=1), -jnp.expm1(fits)], axis=1)


def _parts(params: Params, features: Array) -> Float[Array, "items parts"]:
    kernel, logits, _ = _read(params, features)
    linear = matmul(features - params["mean"], params["axes"])
    return jnp.concatenate([jax.nn.softmax(logits), linear, kernel], axis=1)


def embed(params: Params, features: Array) -> Float[Array, "items dim"]:
    """Linear in the classes' probabilities, the features and the kernel."""
    return matmul(_parts(params, features), params["embedding"])


def _for_all(function: Callable[[Params, Array], Array], params: Params, features: Features) -> np.ndarray:
    return in_chunks(functools.partial(jax.jit(function), jax.device_put(params)), _AT_ONCE, features)


class _Tested(NamedTuple):
    """What held-out items showed of one way to `fit`. `cosines` has the positive cases first."""

    log_likelihood: float
    fit: Fit
    scale: float
    cosines: Float[np.ndarray, "3 held_out 2"]


def _folds(classes: Classes, is_fresh: Mask) -> list[Mask]:
    """The items to hold out in turn. A class's first item is never among them."""
    rank = ranks_within(classes)
    fold = np.where((rank > 0) & is_fresh, (rank + classes) % _FOLDS, -1)
    count = min(-(-_FOLDS * _ENOUGH_HELD_OUT // max(is_fresh.sum(), 1)), _FOLDS)
    return [fold == number for number in range(count)]


def _balanced(classes: Classes, is_given: Mask, rng: np.random.Generator) -> Int[np.ndarray, " rows"]:
    """Of too many items: all of the small classes, and as many of each other, the given ones first."""
    rows = rng.permutation(len(classes))
    rows = rows[np.argsort(~is_given[rows], kind="stable")]
    return rows[np.argsort(ranks_within(classes[rows]), kind="stable")[: max(_MOST_ITEMS, classes.max() + 1)]]


class _Examples(NamedTuple):
    """What a classifier is fitted to. `shuffled` are the points with each feature shuffled among them."""

    nodes: Int[np.ndarray, " classes"]
    geometry: Geometry
    points: Points
    shuffled: Points
    classes: Classes
    confidence: Float[np.ndarray, " items"]
    importance: Float[np.ndarray, " items"]
    folds: list[Mask]

    @classmethod
    def of(
        cls,
        features: Features,
        homes: Classes,
        confidence: np.ndarray,
        is_fresh: Mask,
        is_given: Mask,
        is_large: bool = False,
    ) -> Self:
        rng, (nodes, classes) = np.random.default_rng(0), np.unique(homes, return_inverse=True)
        # With the given ones last, a class's only given item can be held out, to stand for those with none.
        rows = _balanced(classes, is_given, rng)[:: -1 if is_large else 1]
        features, classes = features[rows], classes[rows]
        geometry, folds = Geometry.fit(features, classes), _folds(classes, is_fresh[rows])
        points, shuffled = (np.asarray(geometry(each)) for each in (features, rng.permuted(features, axis=0)))
        importance = np.where(is_large & ~is_given[rows], _GUESS_IMPORTANCE, 1)
        confidence = np.nan_to_num(confidence[rows], nan=1)
        return cls(nodes, geometry, points, shuffled, classes, confidence, importance, folds)

    def by_kernel(self, joined: Points | None = None) -> _Tested:
        """It is sharpened while that helps. `joined` is as in `by_centres`."""
        share, unit = (1, 1) if joined is None else (_KERNEL_SHARE, 1 / (_KERNEL_SHARE + 1 / _CENTRES_SCALE))

        def fit(rng: np.random.Generator, sharpness: float, rows: Rows) -> Regression:
            points, classes, importance = self.points[rows], self.classes[rows], self.importance[rows]
            fitted = Regression.fit(points, classes, len(self.nodes), rng, _MEMBERS, sharpness, importance)
            centres = fitted.centres if joined is None else self._centres(rows, joined)
            return fitted._replace(centres=centres, weights=share * fitted.weights)

        def test(sharpness: float) -> _Tested:
            return self._tested(functools.partial(fit, np.random.default_rng(0), sharpness), unit)

        best = test(SHARPNESS)
        for sharpness in SHARPNESS * 4.0 ** np.arange(1, 5):
            if (tested := test(float(sharpness))).log_likelihood <= best.log_likelihood + 1:
                break
            best = tested
        return best

    def by_centres(self, joined: Points | float = 0) -> _Tested:
        """`joined` has the totals of the unlabelled items in each class."""
        return self._tested(lambda rows: Regression.of_centres(self._centres(rows, joined)), _CENTRES_SCALE)

    def params(self, tested: _Tested) -> Params:
        fitted = tested.fit(slice(None))
        params = {
            **self.geometry._asdict(),
            **{name: getattr(fitted, name) for name in ("prototypes", "centres", "sharpness", "weights")},
            **_fitting_in(tested, len(self.nodes)),
            "scale": tested.scale,
        }
        return {name: np.asarray(each, np.float32) for name, each in params.items()}

    def _centres(self, rows: Rows, joined: Points | float) -> Points:
        return unit_rows(totals(self.points[rows], self.classes[rows], len(self.nodes)) + joined)

    def _tested(self, fit: Fit, unit: float = 1) -> _Tested:
        points, classes, count, rows, scores, cosines = self.points, self.classes, len(self.nodes), [], [], []
        for out in progress_bar(self.folds, "Testing the classifier"):
            fitted = fit(~out)
            rows.append(np.flatnonzero(out))
            scores.append(fitted(points[out]))
            references = (fitted.centres, np.arange(count)), (fitted.prototypes, fitted.classes)
            near = [(points[out] @ each.T, of != classes[out, None]) for each, of in references]
            strange = [each.max(axis=1, where=is_other, initial=-1) for each, is_other in near]
            nonsense = [(self.shuffled[out] @ each.T).max(axis=1) for each, _ in references]
            cosines.append(
                np.transpose([[each.max(axis=1) for each, _ in near], strange, nonsense], (0, 2, 1))
            )
        held_out, held_scores = np.concatenate(rows), unit * np.concatenate(scores)
        right, importance = self.confidence[held_out], self.importance[held_out]

        def log_likelihood(scale: float) -> float:
            chances = softmax(np.float32(scale) * held_scores, axis=1)
            own = chances[np.arange(len(held_out)), classes[held_out]].clip(1e-3, 1 - 1e-3)
            prior = -(np.log(scale / _USUAL_SCALE) ** 2)
            return float(prior + importance @ (right * np.log(own) + (1 - right) * np.log1p(-own)))

        scale = max(_SCALES, key=log_likelihood)
        return _Tested(log_likelihood(scale), fit, unit * scale, np.concatenate(cosines, axis=1))


def _fitting_in(tested: _Tested, classes: int) -> Params:
    from sklearn.linear_model import LogisticRegression

    (own, *negatives), weights, bias = tested.cosines, np.zeros((2, 2)), -logit(_STRANGERS)
    for test, others in enumerate(negatives if classes > 1 and len(own) > 1 else ()):
        fitted = LogisticRegression(C=100).fit(np.r_[others, own], np.repeat([0, 1], len(own)))
        weights[:, test], bias[test] = fitted.coef_[0], bias[test] + fitted.intercept_[0]
    return {"fit_weights": weights, "fit_bias": bias}


def _embedding(parts: Points, classes: Classes, target: Points) -> Points:
    """Ridge regression on `_parts`, which shrinks towards each class's mean."""
    means = totals(target, classes, classes.max() + 1) / np.bincount(classes)[:, None]
    start, parts = padded(means, parts.shape[1]), parts.astype(float)
    gram = parts.T @ parts + _RIDGE * np.eye(len(start))
    return start + np.linalg.solve(gram, parts.T @ (target - parts @ start))


class Classifier(NamedTuple):
    """`nodes` has the root, for what fits nothing, and then each class's node."""

    params: Params
    nodes: Int[np.ndarray, " 1+classes"]

    @classmethod
    def fit(
        cls,
        features: Features,
        homes: Int[np.ndarray, " items"],
        confidence: Float[np.ndarray, " items"],
        is_fresh: Mask,
        is_given: Mask,
        unlabelled: Features | None = None,
    ) -> Self:
        """For items that are in these nodes with this probability. It embeds only `with_embedding`.

        Only fresh ones, on which the encoder was not trained, can stand for new items when they are held out.
        Given ones were placed by people.
        """
        examples = _Examples.of(features, homes, confidence, is_fresh, is_given, unlabelled is not None)
        if unlabelled is None:
            best = examples.by_kernel()
        else:
            labelled = totals(examples.points, examples.classes, len(examples.nodes))
            joined = joining(labelled, np.asarray(examples.geometry(unlabelled)))
            best = max(
                examples.by_centres(joined), examples.by_kernel(joined), key=lambda each: each.log_likelihood
            )
        return cls(examples.params(best), np.r_[0, examples.nodes])

    @classmethod
    def of_centres(cls, features: Features, homes: Classes, confidence: Float[np.ndarray, " items"]) -> Self:
        """A rough one, which is quick to fit and to use."""
        examples = _Examples.of(features, homes, confidence, *np.ones((2, len(homes)), bool))
        return cls(examples.params(examples.by_centres()), np.r_[0, examples.nodes])

    def with_embedding(self, features: Features, homes: Classes, embeddings: Points) -> Self:
        """By the items that it was fitted to."""
        classes = np.searchsorted(self.nodes[1:], homes)
        rows = _balanced(classes, np.ones(len(classes), bool), np.random.default_rng(0))
        embedding = _embedding(_for_all(_parts, self.params, features[rows]), classes[rows], embeddings[rows])
        return self._replace(params=self.params | {"embedding": embedding.astype(np.float32)})

    def place(self, features: Features) -> Placement:
        """The likeliest node. So an item also fits nothing where each class is less likely than none."""
        chances = np.exp(_for_all(log_probabilities, self.params, features))
        return Placement(self.nodes[chances.argmax(axis=1)], chances.max(axis=1).astype(float))

    def embed(self, features: Features) -> Float[np.ndarray, "items dim"]:
        return _for_all(embed, self.params, features)
