"""Every command and call that touches all the items, at two sizes, with the ratios of time and memory."""

import contextlib
import io
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.large import generate
from benchmarks.measure import Clock, alone, peak_megabytes
from hke_jax.experiments.tables import markdown_table

SIZES = {"commands": (100_000, 1_000_000)}

_KNOWN, _SORTS, _SORTED, _SIBLINGS, _NEW, _WIDTH = 1000, 100, 48, 15, 1000, 384
_KINDS = ("triplet", "check", "sort")
_COMMANDS = {
    "export": ["--workdir={}/study"],
    "export --model": ["--workdir={}/study"],
    "search": ["--workdir={}/study", "--like=7"],
    "report": ["--workdir={}/study"],
    "embed": ["--workdir={}/study", "--items={}/new.npy"],
    "people": ["--workdir={}/study"],
    "run": ["--workdir={}/run", "--items={}/features.npy", "--labels={}/classes.npy", "--minutes=2"],
}

# It names each step as that ends. A step without a name is not shown.
Steps = Iterator[str]


def _prepare(items: int, folder: Path) -> None:
    np.save(folder / "classes.npy", generate(items, folder / "features.npy"))
    np.save(folder / "new.npy", np.load(folder / "features.npy", "r")[:_NEW])
    (folder / "texts.txt").write_text("".join(f"the text of number {item}\n" for item in range(items)))


def _labels(folder: Path, items: Sequence[int]) -> list[tuple[str, str]]:
    classes = np.load(folder / "classes.npy", "r")[list(items)]
    return [(f"group {each // _SIBLINGS}", f"concept {each}") for each in classes]


def starting(folder: Path) -> Steps:
    from hke_jax import Screen, Study

    yield ""
    with Study.create(folder / "study", folder / "features.npy") as study:
        yield "`Study.create`"
        study.set_labels(dict(enumerate(_labels(folder, range(_KNOWN)))))
        yield f"`set_labels`, of {_KNOWN:,} items"
        sorts = [Screen("sort", items) for items in _KNOWN + np.arange(_SORTS * _SORTED).reshape(_SORTS, -1)]
        study.tell_screens(sorts, [_labels(folder, each.items) for each in sorts], "ann")
        study.ask_screens(1, "ann", _KINDS)
        yield f"learning {_SORTS} sorts"
        study.labels()
        yield "`labels`"
        study.move_item(0, 1)
        study.tree()
        yield "`move_item`, then `tree`"
        study.ask_screens(1, kinds=_KINDS, audit=True)
        yield "a screen of an audit"
        study.snapshot(folder / "snapshot")
        yield "`snapshot`"
    (folder / "snapshot/study.sqlite").unlink()


def page(folder: Path) -> Steps:
    from hke_jax import Study
    from hke_jax.ui.service import Service

    yield ""
    with Study.open(folder / "study") as study, contextlib.closing(Service(study)) as service:

        def call(name: str, **arguments: object) -> dict:
            return service.call(name, {"owner": "", "version": version, **arguments})

        def wait_for_model() -> None:
            while call("tree_news")["learning"]:
                time.sleep(0.5)

        yield "`Study.open`"
        version = ""
        version = call("tree")["tree"]["version"]
        yield "the page: its tree, after opening"
        wait_for_model()
        question = service.call("screen", {"person": "ann"})["question"]
        yield ""
        items = [each["id"] for each in question["items"]]
        answer = list(map(list, _labels(folder, items))) if question["kind"] == "sort" else []
        service.call("reply", {"person": "ann", "question": question["id"], "answer": answer, "seconds": 9})
        yield "the page: a reply and the next screen"
        version = call("tree")["tree"]["version"]
        yield "the page: its tree, while the model is behind"
        wait_for_model()
        version = call("tree")["tree"]["version"]
        yield "the page: newer labels"
        call("typical", nodes=list(range(30)))
        call("suggestions")
        call("items", listing={})
        yield "the page: examples, names and a list of items"
        call("items", listing={"words": "777"})
        yield "the page: a search for words"
        call("items", listing={"like": 7})
        yield "the page: a search by likeness"
        call("move_items", items=[7], node=2)
        yield "the page: moving an item"


def known(folder: Path) -> Steps:
    from hke_jax import Study

    with Study.open(folder / "study") as study:
        yield ""
        study.set_labels(folder / "study/export/labels.csv")
        yield "`set_labels`, of a whole export"


def random_features(texts: Sequence[str]) -> np.ndarray:
    return np.random.default_rng(zlib.crc32(texts[0].encode())).random((len(texts), _WIDTH), np.float32)


def encoding(folder: Path) -> Steps:
    """By a function that costs next to nothing."""
    from hke_jax import Study

    name = f"{__name__}:{random_features.__name__}"
    yield ""
    with Study.create(folder / "texts", folder / "texts.txt", {"text_backbone": name}) as study:
        study.catalogue.inputs()
    del study
    yield "storing and encoding texts"
    with Study.open(folder / "texts", backbone=name) as study:
        study.catalogue.inputs()
    yield "opening the texts again"


def command(folder: Path, name: str) -> Steps:
    from hke_jax.cli.main import main

    with contextlib.redirect_stdout(io.StringIO()):
        main([*name.split(), *(each.format(folder) for each in _COMMANDS[name])])
    yield f"`hke {name}`"


def _timed(clock: Clock, steps: Callable[..., Steps], *arguments: object) -> dict[str, tuple[float, float]]:
    """Each step's seconds, and the process's peak memory by its end."""
    figures, began = {}, clock()
    for name in steps(*arguments):
        figures[name] = clock() - began, peak_megabytes()
        began = clock()
    return figures


def _figures(items: int, clock: Clock) -> dict[str, tuple[float, float]]:
    figures: dict[str, tuple[float, float]] = {}
    with tempfile.TemporaryDirectory() as name:
        alone(_prepare, items, folder := Path(name))
        for steps in (starting, page, encoding):
            figures |= alone(_timed, clock, steps, folder)
        for each in _COMMANDS:
            figures |= alone(_timed, clock, command, folder, each)
        return figures | alone(_timed, clock, known, folder)


def run(sizes: tuple[int, int], clock: Clock) -> str:
    small, large = (_figures(items, clock) for items in sizes)
    rows = [
        [
            name,
            *(f"{seconds:.2f} s, {memory:,.0f} MB" for seconds, memory in (small[name], large[name])),
            *(f"{more / less:.1f}" for less, more in zip(small[name], large[name], strict=True)),
        ]
        for name in filter(None, small)
    ]
    return markdown_table(["", *(f"{items:,} items" for items in sizes), "time", "memory"], rows)
