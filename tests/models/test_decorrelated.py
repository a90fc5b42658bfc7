import flax.linen as nn
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hke_jax
from hke_jax import Config, InputError, ReplayedParticipant, Study
from hke_jax.data.inputs import Inputs
from hke_jax.models.metric.encoder import Encoder
from hke_jax.models.sampling import draw_triplets

FEATURES = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
RECORD = draw_triplets(np.random.default_rng(1), np.arange(30), 150)
CONFIG = Config(strategy="decorrelated", dimension=3, widths="5", steps=5, first_round=10, candidates=200)


def started(folder, kind, **settings):
    study = Study.create(folder, FEATURES, CONFIG.replace(**settings))
    study.tell(RECORD[:10], [2] * 10, kind=kind)
    return study, ReplayedParticipant(RECORD[10:], kind).questions


def as_sets(questions):
    return [frozenset(row) for row in questions.tolist()]


@pytest.mark.parametrize("kind", ["anchored", "odd_one_out"])
@pytest.mark.parametrize("distance", ["gradient", "centroidal", "euclidean", "oriented"])
def test_a_batch_is_what_the_pure_selector_chooses(kind, distance, tmp_path):
    study, pool = started(tmp_path, kind, selection=distance)
    model = study.model("")
    hidden, kernel = model.evidence.items.encoder.last_layer(
        model.state.variables, model.evidence.items.values
    )
    select = jax.jit(hke_jax.select_decorrelated, static_argnames=("size", "distance", "anchored"))
    expected = pool[select(hidden, kernel, pool, size=6, distance=distance, anchored=kind == "anchored")]
    assert set(as_sets(study.ask(6, kind=kind, pool=pool))) == set(as_sets(expected))


def test_uncertainty_takes_the_highest_entropies(tmp_path):
    study, pool = started(tmp_path, "anchored", selection="uncertainty")
    entropies = hke_jax.triplet_entropy(*study.embed()[pool.T])
    assert set(as_sets(study.ask(6, kind="anchored", pool=pool))) == set(
        as_sets(pool[np.argsort(-entropies)[:6]])
    )


@pytest.mark.parametrize("proposals", ["sampled", "nodes"])
def test_without_a_pool_batches_are_more_uncertain_than_random_ones(proposals, tmp_path):
    study, pool = started(tmp_path, "odd_one_out", proposals=proposals, selection="centroidal", shortlist=1)
    chosen, random = (
        hke_jax.odd_one_out_entropy(*study.embed()[rows.T]).mean() for rows in (study.ask(12), pool)
    )
    assert chosen > random + 0.1


@pytest.mark.parametrize(
    "settings",
    [{"selection": "badge"}, {"selection": "random"}, {"strategy": "paper"}, {"strategy": "random"}],
)
def test_a_pool_is_used_up_once_and_then_nothing_is_left(settings, tmp_path):
    study, pool = started(tmp_path, "anchored", **settings)
    asked = np.concatenate([study.ask(8, kind="anchored", pool=pool[:20]) for _ in range(4)])
    asked[:, 1:].sort(axis=1)
    assert sorted(asked.tolist()) == sorted(pool[:20].tolist())


def test_a_pool_with_a_wrong_item_is_refused(tmp_path):
    with pytest.raises(InputError, match="item 30"):
        Study.create(tmp_path, FEATURES, CONFIG).ask(1, pool=[[0, 1, 30]])


@pytest.mark.parametrize(
    ("module", "width"), [(None, 5), (nn.Sequential([nn.Dense(7), nn.relu, nn.Dense(2)]), 7)]
)
def test_the_last_layer_makes_the_embedding(module, width):
    encoder = Encoder.build(CONFIG, inputs := Inputs(30, FEATURES), module)
    variables = encoder.init(jax.random.key(0), values := encoder.values(inputs))
    hidden, kernel = encoder.last_layer(variables, values)
    assert hidden.shape == (30, width)
    assert_allclose(
        np.diff(hidden @ kernel, axis=0), np.diff(encoder.embed(variables, values), axis=0), atol=1e-4
    )


@pytest.mark.parametrize("widths", ["", "0", "6-12", "a"])
def test_widths_that_are_no_list_of_sizes_are_refused(widths):
    with pytest.raises(InputError, match="'widths'"):
        Config(widths=widths)
