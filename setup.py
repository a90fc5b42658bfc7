"""Package layout. Metadata and dependencies are in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    # A top-level `configs` package would collide with the user's own.
    packages=[
        *find_packages(include=["hke_jax", "hke_jax.*"]),
        "hke_jax.configs",
        "hke_jax.configs.participants",
    ],
    package_dir={"hke_jax": "hke_jax", "hke_jax.configs": "configs"},
    package_data={"": ["py.typed", "*.json", "*.sql", "*.html", "*.css", "*.js", "static/*", "static/*/*"]},
)
