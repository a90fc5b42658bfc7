import threading

import numpy as np
import pytest

from hke_jax.data.cache import Cache
from hke_jax.data.items import load_items
from hke_jax.encoders.backbones import Backbone
from hke_jax.encoders.encoding import Encoding
from hke_jax.errors import InputError


def start(folder, encode, values=range(200)):
    """Encodes texts that are numbers, eight at a time."""
    items = load_items([str(value) for value in values])
    backbone = Backbone("test", lambda items, item: [float(items.text(item))], encode, 8)
    return Encoding(backbone, items, items.digests(), np.ones(len(items), bool), [Cache(folder)], print)


def test_subsets_are_random_and_grow_by_doubling(tmp_path):
    arrived, allowed = threading.Semaphore(0), threading.Semaphore(0)

    def encode(batch):
        arrived.release()
        assert allowed.acquire(timeout=30)
        return np.array(batch)

    def after(batches):
        for _ in range(batches):
            allowed.release()
            assert arrived.acquire(timeout=30)
        return encoding.result(wait=False)

    encoding = start(tmp_path, encode)
    assert arrived.acquire(timeout=30)
    first = after(4)
    assert (len(first[0]), encoding.progress()) == (32, (32, 200))
    assert first[0].max() > 150
    assert after(3) is first
    assert [len(after(batches)[0]) for batches in (1, 7, 1, 8)] == [64, 64, 128, 128]
    allowed.release()
    rows, values = encoding.result()
    assert rows.tolist() == values[:, 0].tolist() == list(range(200))


def test_a_failure_reaches_the_caller_and_the_work_resumes(tmp_path):
    seen = []

    def encode(batch):
        seen.extend(batch)
        return np.array(batch)

    def fail_later(batch):
        if len(seen) == 16:
            raise InputError("no network")
        return encode(batch)

    with pytest.raises(InputError, match="no network"):
        start(tmp_path, fail_later, range(30)).result()
    twice = [*range(30)] * 2
    assert start(tmp_path, encode, twice).result()[1][:, 0].tolist() == twice
    assert len(seen) == 30
