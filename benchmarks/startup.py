"""How long the package and its command take to start."""

import subprocess
import sys

from benchmarks.measure import timed
from hke_jax.experiments.tables import markdown_table

_COMMANDS = {
    "import jax": ["-c", "import jax"],
    "import hke_jax": ["-c", "import hke_jax"],
    "from hke_jax import select_decorrelated": ["-c", "from hke_jax import select_decorrelated"],
    "hke --help": ["-m", "hke_jax", "--help"],
    "hke run --help": ["-m", "hke_jax", "run", "--help"],
}


def run() -> str:
    timings = {
        name: timed(
            lambda arguments=arguments: subprocess.run(
                [sys.executable, *arguments], check=True, capture_output=True
            )
        )[0]
        for name, arguments in _COMMANDS.items()
    }
    rows = [
        [f"`{name}`", str(timing), f"{timing.median / timings['import jax'].median:.2f}"]
        for name, timing in timings.items()
    ]
    return markdown_table(["in a new process", "median (range)", "over `import jax`"], rows)
