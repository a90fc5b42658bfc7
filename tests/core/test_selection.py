"""Farthest-point sampling, and the decorrelated batch."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hke_jax
from tests.core import reference

_rng = np.random.default_rng(0)
HIDDEN, KERNEL = _rng.normal(size=(30, 5)), _rng.normal(size=(5, 3)) / 4
TRIPLETS = np.array([_rng.choice(30, 3, replace=False) for _ in range(40)])

fps = jax.jit(hke_jax.farthest_point_sampling, static_argnums=1)
select = jax.jit(
    hke_jax.select_decorrelated, static_argnames=("size", "shortlist", "distance", "squared", "anchored")
)


def symmetric(seed):
    halves = np.random.default_rng(seed).random((9, 9))
    return halves + halves.T


@pytest.mark.parametrize("size", [0, 1, 2, 9])
def test_sampling_matches_the_greedy_rule(size):
    for rho in map(symmetric, range(10)):
        chosen = fps(rho, size)
        assert chosen.dtype == np.int32
        assert chosen.tolist() == reference.farthest_points(rho, size)


@pytest.mark.parametrize("value", [0, 1, -1, np.inf, -np.inf, np.nan])
def test_no_point_comes_twice_and_padding_comes_last_when_all_tie(value):
    rho = np.full((9, 9), value, float)
    assert fps(rho, 9).tolist() == list(range(9))
    assert fps(rho, 9, np.arange(9) >= 5).tolist() == [5, 6, 7, 8, 0, 1, 2, 3, 4]


@pytest.mark.parametrize("count", [0, 1, 5])
def test_padding_does_not_change_the_choice(count):
    rho, real = symmetric(0), np.arange(9 - count, 9)
    chosen = fps(rho, 9, np.isin(np.arange(9), real)).tolist()
    expected = real[reference.farthest_points(rho[np.ix_(real, real)], count)] if count > 1 else real
    assert chosen[:count] == expected.tolist()
    assert sorted(chosen) == list(range(9))


@pytest.mark.parametrize("seed", range(3))
def test_sampling_by_rows_matches_the_greedy_rule_on_a_line(seed):
    """There the first hop already finds the farthest pair."""
    line = np.random.default_rng(seed).random(9)
    chosen = hke_jax.farthest_point_sampling_by_rows(
        lambda i: abs(jax.numpy.asarray(line)[i] - line), 9
    ).tolist()
    expected = reference.farthest_points(abs(line[:, None] - line), 9)
    assert (set(chosen[:2]), chosen[2:]) == (set(expected[:2]), expected[2:])


@pytest.mark.parametrize("anchored", [True, False])
@pytest.mark.parametrize("distance", ["gradient", "centroidal", "euclidean", "oriented"])
def test_a_long_shortlist_follows_the_same_rule_without_all_its_pairs(distance, anchored, monkeypatch):
    monkeypatch.setattr("hke_jax.core.selection._ALL_PAIRS", 10)
    options = {"size": 8, "shortlist": 40, "distance": distance, "anchored": anchored}
    lowered = jax.jit(lambda hidden: hke_jax.select_decorrelated(hidden, KERNEL, TRIPLETS, **options)).lower(
        HIDDEN
    )
    assert "40x40x" not in lowered.as_text()
    chosen, points = lowered.compile()(HIDDEN).tolist(), (HIDDEN @ KERNEL)[TRIPLETS]
    given = (HIDDEN, KERNEL, TRIPLETS) if distance == "gradient" else (points,)
    kind = {} if distance == "centroidal" else {"anchored": anchored}
    entropies = hke_jax.candidate_entropies(HIDDEN @ KERNEL, TRIPLETS, anchored=anchored)
    rho = np.outer(entropies, entropies) * np.asarray(
        getattr(hke_jax, f"{distance}_distances")(*given, **kind)
    )
    np.fill_diagonal(rho, -1)
    assert all(chosen[count] == rho[chosen[:count]].min(axis=0).argmax() for count in range(1, 8))


def test_candidates_are_scored_across_chunks(monkeypatch):
    triplets = np.tile(TRIPLETS, (60, 1))
    monkeypatch.setattr("hke_jax.core.candidates._NUMBERS_AT_ONCE", len(triplets) * HIDDEN.shape[1] // 6)
    expected = [reference.triplet_entropy(*points, True) for points in HIDDEN[TRIPLETS]] * 60
    assert_allclose(hke_jax.candidate_entropies(HIDDEN, triplets), expected, rtol=1e-5)


@pytest.mark.parametrize(("anchored", "squared", "shortlist"), [(True, True, None), (False, False, 15)])
@pytest.mark.parametrize("distance", ["gradient", "centroidal", "euclidean", "oriented"])
def test_the_batch_is_the_farthest_of_the_most_uncertain(distance, anchored, squared, shortlist):
    points = (HIDDEN @ KERNEL)[TRIPLETS]
    entropy = reference.triplet_entropy if anchored else reference.odd_one_out_entropy
    entropies = np.array([entropy(*triplet, squared) for triplet in points])
    kept = np.argsort(-entropies)[: shortlist or 12]
    if distance == "gradient":
        gradients = [
            reference.expected_gradient(h, KERNEL, squared, anchored) for h in HIDDEN[TRIPLETS[kept]]
        ]
        apart = reference.pairwise(reference.cosine_distance, gradients)
    else:
        apart = reference.pairwise(
            getattr(reference, f"{distance}_distance"), points[kept], anchored=anchored
        )
    expected = kept[reference.farthest_points(np.outer(entropies[kept], entropies[kept]) * apart, 6)].tolist()

    options = {"shortlist": shortlist, "distance": distance, "squared": squared, "anchored": anchored}
    chosen = select(HIDDEN, KERNEL, TRIPLETS, 6, **options).tolist()
    # Rounding may decide which of the first pair comes first.
    assert (set(chosen[:2]), chosen[2:]) == (set(expected[:2]), expected[2:])


@pytest.mark.parametrize("hidden", [HIDDEN, np.ones_like(HIDDEN)], ids=["distinct", "identical"])
@pytest.mark.parametrize("count", [0, 4])
def test_a_batch_has_distinct_rows_and_padding_last(hidden, count):
    chosen = select(hidden, KERNEL, TRIPLETS, 6, mask=np.arange(40) >= 40 - count).tolist()
    assert len(set(chosen)) == 6
    assert set(chosen[:count]) == set(range(40 - count, 40))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"size": 41}, "`size`.*40"),
        ({"size": -1}, "`size`"),
        ({"size": 6, "shortlist": 5}, "`shortlist`"),
        ({"size": 6, "distance": "cosine"}, "`distance`"),
    ],
)
def test_an_impossible_batch_is_refused_by_name(options, named):
    with pytest.raises(ValueError, match=named):
        select(HIDDEN, KERNEL, TRIPLETS, **options)


@pytest.mark.parametrize("distance", ["euclidean", "oriented"])
def test_distances_are_the_same_in_blocks_of_rows(monkeypatch, distance):
    function, points = getattr(hke_jax, f"{distance}_distances"), HIDDEN[TRIPLETS]
    whole = function(points)
    monkeypatch.setattr("hke_jax.core.distances._CPU_ROWS", 7)
    assert_allclose(jax.jit(function)(points), whole, atol=1e-4)
