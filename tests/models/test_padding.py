import numpy as np

from hke_jax.models.padding import bucket, padded


def test_a_bucket_is_the_first_doubling_that_holds_the_size():
    for size in range(100):
        assert bucket(size, least=3) == next(3 * 2**n for n in range(9) if 3 * 2**n >= size)


def test_padding_appends_rows_of_zeros_of_the_same_type():
    expected = np.array([[True, True], [False, False]])
    np.testing.assert_array_equal(padded(np.ones((1, 2), bool), 2), expected, strict=True)
