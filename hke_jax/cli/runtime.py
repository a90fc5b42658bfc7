"""Setting JAX up for a command."""

import shutil

import jax

from hke_jax.data.cache import user_cache_folder


def start_jax() -> None:
    """Turns on the persistent compilation cache, and says which device will do the work."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(user_cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    devices = jax.devices()
    platform, model = devices[0].platform.upper(), devices[0].device_kind
    print(f"Running on {platform}" + ("." if platform == "CPU" else f": {len(devices)} x {model}."))
    if platform == "CPU" and shutil.which("nvidia-smi"):
        print('This machine has an NVIDIA driver. To use its GPU: pip install "jax[cuda12]"')
