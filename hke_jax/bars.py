"""Progress bars for a terminal or a notebook, which do not flood a log."""

import sys
from typing import Any

from tqdm.auto import tqdm

_LOGGED_SECONDS = 60


def progress_bar(*arguments: Any, **options: Any) -> tqdm:
    """As `tqdm`. A log keeps every redrawing, so it gets one a minute."""
    if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        options["mininterval"] = options["maxinterval"] = _LOGGED_SECONDS
        options["delay"] = max(options.get("delay", 0), _LOGGED_SECONDS)
    return tqdm(*arguments, **options)
