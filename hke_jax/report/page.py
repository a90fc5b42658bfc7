"""The report: one HTML file with no script, which needs no network."""

import datetime
import html
import math
import re
import statistics
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.ticker import MaxNLocator

import hke_jax
from hke_jax.data.writing import replacing
from hke_jax.report.atlas import draw_atlas
from hke_jax.report.comparison import Comparison, compare
from hke_jax.report.curve import LEAST_ANSWERS, learning_curve
from hke_jax.report.forecasts import Forecasts, chance
from hke_jax.report.label_index import label_index
from hke_jax.report.outline import coloured_nodes, node_colours, outline
from hke_jax.report.provenance import NOT_PEOPLES, Owner, Provenance, counted
from hke_jax.report.thumbnails import Thumbnails
from hke_jax.report.tree_formats import node_title
from hke_jax.storage.records import EVERYONE
from hke_jax.study.curation.conflicts import conflicts
from hke_jax.study.curation.curated import CuratedTree
from hke_jax.study.study import Study

_SAMPLE = 10
_MOST_DOTS = 1500
_TREND_POINTS = 20
_LEAST_PER_TREND_POINT = 10
_HEADING = re.compile(r'class="eyebrow">Study report(?: · the answers of ([^<]*)|[^<]*)</p>\s*<h1>([^<]*)<')


def write_report(study: Study, curated: CuratedTree, path: Path, with_curve: bool = True) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hke_jax.report", "static"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": _percent,
        "decimal": _decimal,
        "number": "{:,}".format,
        "counted": counted,
    }
    environment.tests["known"] = math.isfinite
    environment.globals |= {
        "zip": zip,
        "ticks": _ticks,
        "not_peoples": NOT_PEOPLES,
        "items": study.catalogue.items,
        "thumbnails": Thumbnails(study.catalogue),
    }
    provenance = Provenance.of(study, curated)
    content = _about_study(study, curated, provenance)
    # Without either, a tree would be the features' guess alone.
    if provenance.answers or curated.statements:
        content |= _about_tree(study, curated)
    if provenance.answers:
        content |= _about_map(study, curated) | _about_learning(
            study, curated, content["comparison"], with_curve
        )
        content |= _about_forecasts(study, curated)
    page = environment.get_template("report.html").render(content)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def owner_of(path: Path) -> Owner | None:
    """None unless there is a report."""
    try:
        found = _HEADING.search(path.read_text("utf-8", "replace"))
    except OSError:
        return None
    return Owner(html.unescape(found[2]), html.unescape(found[1] or EVERYONE)) if found else None


def _about_study(study: Study, curated: CuratedTree, provenance: Provenance) -> dict[str, Any]:
    return {
        "provenance": provenance,
        "owner": provenance.owner,
        "answers": provenance.answers.total(),
        "config": study.config,
        "seed": study.seed,
        "version": hke_jax.__version__,
        "date": datetime.date.today(),
        "sample": np.flatnonzero(curated.placed)[:_SAMPLE].tolist(),
        "rows": [],
        "comparison": compare(study, curated) if curated.participant == EVERYONE else None,
    }


def _about_tree(study: Study, curated: CuratedTree) -> dict[str, Any]:
    return {
        "index": label_index(curated),
        "rows": outline(curated, study.catalogue.items),
        "left_out": int(curated.left_out.sum()),
        "missing": int(np.sum(~curated.model.known & ~curated.left_out)),
        "conflicts": conflicts(curated, study.log),
    }


def _about_map(study: Study, curated: CuratedTree) -> dict[str, Any]:
    nodes = curated.tree.node_of_item
    return {
        "atlas": draw_atlas(curated, study.seed),
        "colour_of_item": node_colours(curated)[nodes],
        "title_of_item": lambda item: node_title(curated, nodes[item]),
        "legend": [node_title(curated, node) for node in coloured_nodes(curated)],
    }


def _about_learning(
    study: Study, curated: CuratedTree, comparison: Comparison | None, with_curve: bool
) -> dict[str, Any]:
    name = curated.participant
    return {
        "status": curated.model.status,
        "lapse_rate": _lapse_rate(curated, comparison),
        "reliability": None if name == EVERYONE else study.status(name).reliability,
        "screens": curated.model.transcript.size - curated.model.transcript.forced.size,
        "with_curve": with_curve,
        "least_answers": LEAST_ANSWERS,
        "curve": learning_curve(study, curated) if with_curve else None,
    }


def _lapse_rate(curated: CuratedTree, comparison: Comparison | None) -> float:
    """Of all the answers, by each person's reliability. A model's own rate may be the one that most share."""
    rate, people = curated.model.status.lapse_rate, comparison.people if comparison else []
    heard = [each for each in people if not each.is_excluded and math.isfinite(each.reliability)]
    if math.isnan(rate) or len(heard) < 2:
        return rate
    return 1 - statistics.fmean(
        [each.reliability for each in heard], [each.record.answered for each in heard]
    )


def _about_forecasts(study: Study, curated: CuratedTree) -> dict[str, Any]:
    forecasts = Forecasts.of(study.log.counted(curated.participant, curated.model.position))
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


def _decimal(value: float) -> str:
    return "\N{EN DASH}" if math.isnan(value) else f"{value:.2f}"
