"""The likelihoods of screens, and what placed items say of leaves."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hke_jax.models.concepts.pure import placements
from hke_jax.models.concepts.pure.beliefs import Beliefs
from hke_jax.models.concepts.pure.checks import Checks, check_messages
from hke_jax.models.concepts.pure.placements import CERTAIN, NAMED_TOGETHER, Placements
from hke_jax.screens.kinds.triplet import ALIKE, ANCHORED, FORCED, FREE, TIED, answer_table


@pytest.mark.parametrize(
    ("kind", "pattern", "expected"),
    [
        (FREE, 1, [0.06, 0.76, 0.06, 0.06, 0.06]),
        (FREE, ALIKE, [0.06, 0.06, 0.06, 0.06, 0.76]),
        (FORCED, 2, [0.1, 0.1, 0.8, 0, 0]),
        (FORCED, TIED, [1 / 3, 1 / 3, 1 / 3, 0, 0]),
        (ANCHORED, 2, [0, 0.15, 0.85, 0, 0]),
        (ANCHORED, 0, [0, 0.5, 0.5, 0, 0]),
    ],
)
def test_an_answer_is_the_pattern_unless_it_is_a_lapse_or_not_on_offer(kind, pattern, expected):
    assert_allclose(answer_table(kind, 0.3)[pattern], expected, atol=1e-6)


def last_item_s_odds(in_first_leaf, marked, lapse=0.1):
    """For the first leaf over the second, from a check whose last item is judged."""
    first, count = jnp.array([in_first_leaf]), len(in_first_leaf)
    leaves, nothing = jnp.broadcast_to(jnp.arange(2), (1, count, 2)), jnp.zeros((1, count))
    cavities = Beliefs(leaves, jnp.stack([first, 1 - first], axis=-1), nothing, nothing, 0.0 * leaves)
    checks = Checks(jnp.arange(count)[None], jnp.array([count - 1]), jnp.array([marked]), jnp.zeros(1, int))
    values = check_messages(checks, cavities, lapse)[0].on(leaves)[0, -1]
    return float(jnp.exp(values[0] - values[1]))


@pytest.mark.parametrize(("is_marked", "expected"), [(False, 19), (True, 1 / 19)])
def test_beside_sure_examples_a_judgement_has_the_odds_against_a_slip(is_marked, expected):
    assert last_item_s_odds([1.0, 1, 1, 0.5], [False] * 3 + [is_marked]) == pytest.approx(expected, rel=0.01)


def test_doubtful_examples_say_nothing_and_a_marked_one_is_not_the_concept():
    assert last_item_s_odds([0.5, 0.5, 0.5, 0.5], [False] * 4) == pytest.approx(1, rel=0.01)
    assert last_item_s_odds([0.0, 1, 1, 0.5], [True, False, False, False]) > 15


# Group 1 holds concepts 2 and 3. Concept 4 is outside it, and was merged by a person.
PLACED = Placements(
    jnp.array([0, 1, 2, 3, 4, 2]),
    jnp.array([0, 2, 0, 0, 0, 0]),
    jnp.array([0, 0, NAMED_TOGETHER, NAMED_TOGETHER, CERTAIN, NAMED_TOGETHER]),
)


def test_a_leaf_belongs_to_the_deepest_group_placed_in_it():
    owners = PLACED.owners(jnp.array([0, 1, 1, 2, 3, 1]), 4)
    assert_array_equal(owners.group, [0, 2, 3, 4])
    assert_array_equal(owners.below, 0)
    allowed = [[1, 1, 1, 1], [1, 1, 1, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert_array_equal(placements.permitted(PLACED, owners)[:5], allowed)


def test_leaves_of_one_name_attract_and_those_of_two_never_merge():
    log_ratio = placements.merge_log_ratio(PLACED)
    assert_array_equal(log_ratio[2], [0, 0, NAMED_TOGETHER, -CERTAIN, -CERTAIN, NAMED_TOGETHER])
    assert_array_equal(log_ratio, np.transpose(log_ratio))


def test_a_split_pays_for_parting_a_name_and_cannot_undo_a_merge():
    log_ratio = placements.whole_log_ratio(PLACED, jnp.array([0, 0, 2, 4, 6, 3]), 4)
    assert_array_equal(log_ratio, [0, NAMED_TOGETHER, 0, CERTAIN])
