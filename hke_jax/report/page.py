"""The report: one HTML file with no script, which needs no network."""

import collections
import datetime
import math
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.ticker import MaxNLocator

import hke_jax
from hke_jax.data.screens import SECONDS
from hke_jax.data.writing import replacing
from hke_jax.report.atlas import draw_atlas
from hke_jax.report.comparison import compare
from hke_jax.report.curve import LEAST_ANSWERS, learning_curve
from hke_jax.report.forecasts import Forecasts, chance
from hke_jax.report.outline import coloured_nodes, node_colours, outline
from hke_jax.report.thumbnails import Thumbnails
from hke_jax.report.tree_formats import node_title
from hke_jax.storage.rows import EVERYONE
from hke_jax.study.conflicts import conflicts
from hke_jax.study.curated import CuratedTree
from hke_jax.study.study import Study

_MOST_NODES = 100
_ITEMS_PER_NODE = 10
_MOST_DOTS = 1500
_TREND_POINTS = 20
_LEAST_PER_TREND_POINT = 10


def write_report(study: Study, curated: CuratedTree, path: Path, with_curve: bool = True) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hke_jax.report", "static"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": _percent, "number": "{:,}".format, "counted": _counted}
    environment.tests["known"] = math.isfinite
    environment.globals |= {
        "zip": zip,
        "ticks": _ticks,
        "items": study.catalogue.items,
        "thumbnails": Thumbnails(study.catalogue),
    }
    content = _about_study(study, curated) | _about_tree(study, curated) | _about_forecasts(study, curated)
    page = environment.get_template("report.html").render(
        content,
        with_curve=with_curve,
        least_answers=LEAST_ANSWERS,
        curve=learning_curve(curated, study.seed) if with_curve else None,
        comparison=compare(study, curated) if curated.participant == EVERYONE else None,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _about_study(study: Study, curated: CuratedTree) -> dict[str, Any]:
    told = study.log.transcript(curated.participant)
    return {
        "title": study.workdir.resolve().name,
        "participant": curated.participant,
        "config": study.config,
        "seed": study.seed,
        "version": hke_jax.__version__,
        "date": datetime.date.today(),
        "answers": told.size,
        "screens": told.screens.size,
        "seconds": SECONDS,
        "sources": study.log.sources(),
        "status": curated.model.status,
        "labelled": sum(map(bool, curated.labels())),
        "basis": collections.Counter(curated.basis()),
        "audit": study.accuracy(curated.participant),
        "left_out": int(curated.left_out.sum()),
        "missing": int(np.sum(~curated.model.known & ~curated.left_out)),
    }


def _about_tree(study: Study, curated: CuratedTree) -> dict[str, Any]:
    node_count = len(curated.tree.parent)
    return {
        "tree": outline(curated, _MOST_NODES, _ITEMS_PER_NODE),
        "groups": node_count - 1,
        "groups_shown": min(node_count, _MOST_NODES) - 1,
        "conflicts": conflicts(curated, study.log),
        "atlas": draw_atlas(curated, study.seed),
        "colour_of_item": node_colours(curated)[curated.tree.node_of_item],
        "legend": [node_title(curated, node) for node in coloured_nodes(curated)],
    }


def _about_forecasts(study: Study, curated: CuratedTree) -> dict[str, Any]:
    forecasts = Forecasts.read(study.database, curated.participant)
    if not forecasts.size:
        return {"forecasts": forecasts}
    points = np.c_[forecasts.number, forecasts.given]
    stretches = np.array_split(points, np.clip(forecasts.size // _LEAST_PER_TREND_POINT, 1, _TREND_POINTS))
    return {
        "forecasts": forecasts,
        "chance": chance(forecasts.anchored),
        "dots": points[:: math.ceil(forecasts.size / _MOST_DOTS)],
        "trend": [stretch.mean(axis=0) for stretch in stretches],
    }


def _ticks(last: float) -> list[int]:
    """Round numbers from 0 to `last`."""
    locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=True)
    return [int(tick) for tick in locator.tick_values(0, last) if tick <= last]


def _percent(share: float) -> str:
    return "\N{EN DASH}" if math.isnan(share) else f"{share:.0%}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
