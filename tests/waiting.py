import time

_PATIENCE_SECONDS = 120


def eventually(condition):
    """What `condition` returns, once another thread or process has made it true."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result
