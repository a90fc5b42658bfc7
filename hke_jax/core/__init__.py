"""Pure JAX functions: no state, no I/O, and usable under the caller's `jit`, `vmap` and `grad`."""
