"""Setting JAX up for a command."""

import contextlib
import logging
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future

import jax

from hke_jax.cli.compiled import keep_compiled
from hke_jax.data.cache import user_cache_folder
from hke_jax.errors import InputError

JOINING_SECONDS = 300
# JAX has no type for a lost connection: these are the words of its transports.
_LOST_HOST = re.compile(r"Gloo|NCCL|UNAVAILABLE|DEADLINE_EXCEEDED")


@contextlib.contextmanager
def among_hosts(coordinator: str | None, hosts: int | None, index: int | None) -> Iterator[None]:
    """Waits for the other hosts, if the flags name any. It must come before JAX does any work."""
    if coordinator is None and hosts is None and index is None:
        yield
        return
    join_hosts(coordinator, hosts, index)
    try:
        yield
    except (ValueError, RuntimeError) as error:
        if isinstance(error, InputError) or not _LOST_HOST.search(str(error)):
            raise
        raise InputError(
            "Another host has stopped or cannot be reached; the same command on every host goes on from here."
        ) from error


def join_hosts(coordinator: str | None, hosts: int | None, index: int | None) -> None:
    if coordinator != "auto" and (
        not re.fullmatch(r".+:\d{1,5}", coordinator or "") or hosts is None or index is None or index >= hosts
    ):
        raise InputError(
            "To span hosts, give --coordinator=HOST:PORT, --hosts and a --host_index below that;"
            " or --coordinator=auto."
        )
    # The coordinator listens on the address that it is given, and not on every interface.
    address = None if coordinator == "auto" else coordinator
    joined: Future[None] = Future()

    def join() -> None:
        try:
            # At its own deadline JAX aborts the process, so that must never come first.
            jax.distributed.initialize(
                address, hosts, index, coordinator_bind_address=address, initialization_timeout=3600
            )
            joined.set_result(None)
        except Exception as error:
            joined.set_exception(error)

    threading.Thread(target=join, daemon=True).start()
    try:
        joined.result(JOINING_SECONDS)
    except TimeoutError as error:
        raise InputError(
            f"Not every host has joined {coordinator} within {JOINING_SECONDS} seconds;"
            " start the same command on each, with its own --host_index."
        ) from error
    except (ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Cannot join the other hosts ({cause}); check --coordinator, --hosts and --host_index."
        ) from error


def start_jax() -> None:
    """Turns on the persistent compilation cache, and says which device will do the work."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        keep_compiled(user_cache_folder() / "compiled")
    devices = _devices()
    platform, model = devices[0].platform.upper(), devices[0].device_kind
    kind = "" if platform == "CPU" and len(devices) == 1 else f": {len(devices)} x {model}"
    hosts = f", on {jax.process_count()} hosts" if jax.process_count() > 1 else ""
    print(f"Running on {platform}{kind}{hosts}.")
    if platform == "CPU" and not _named_platforms() and shutil.which("nvidia-smi"):
        # Without the version, pip may put a far older JAX in this one's place.
        remedy = f'pip install "jax[cuda12]=={jax.__version__}"' if sys.platform == "linux" else "run in WSL2"
        print(f"This machine has an NVIDIA driver. To use its GPU: {remedy}")


def _named_platforms() -> str | None:
    return jax.config.jax_platforms  # type: ignore[attr-defined]


def _devices() -> list[jax.Device]:
    """The CPU, if the accelerator cannot be had: a TPU serves one process at a time."""
    try:
        return jax.devices()
    except RuntimeError as error:
        if jax.distributed.is_initialized() or "cpu" not in (_named_platforms() or "cpu"):
            raise
        logging.getLogger("hke_jax").warning(
            "Going on without the accelerator. %s", str(error).splitlines()[0]
        )
        jax.config.update("jax_platforms", "cpu")
        return jax.devices()
