"""A study answered by a virtual participant."""

import dataclasses
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hke_jax.config import Config
from hke_jax.data.files import digest
from hke_jax.data.items import Items
from hke_jax.data.known import Known
from hke_jax.data.labels import Classes, Labelled, load_labelled
from hke_jax.errors import InputError
from hke_jax.hierarchy.tree import Tree
from hke_jax.participants.concepts import Concepts
from hke_jax.participants.virtual import VirtualParticipant
from hke_jax.storage.database import FILE_NAME
from hke_jax.storage.records import EVERYONE
from hke_jax.study.importing import import_known
from hke_jax.study.scheduler.rounds import round_size
from hke_jax.study.study import Study

ReadKnown = Callable[[Items], Known]

PARTICIPANT = "simulated"
# Keeps the participant's random numbers apart from any other use of the seed.
_ANSWER_STREAM = 1


class Simulation(NamedTuple):
    study: Study
    participant: VirtualParticipant
    config: Config

    def answer_rng(self, told: int) -> np.random.Generator:
        return np.random.default_rng([_ANSWER_STREAM, self.study.seed, told])

    def rounds(self, stops: Collection[int] = ()) -> Iterator[int]:
        """Asks and answers forced triplets up to the budget, and yields their number after each round.

        A round's size and answers depend only on that number, so a resumed run goes on as the unbroken one.
        A round also ends at each of `stops`.
        """
        study, config = self.study, self.config
        while (told := len(study.answers())) < config.budget:
            size = round_size(config, told, of_screens=False)
            end = min(stop for stop in (told + size, config.budget, *stops) if stop > told)
            questions = study.ask(end - told)
            if not len(questions):
                return
            odd = self.participant.answer(questions, self.answer_rng(told))
            study.tell(questions, odd, PARTICIPANT, source="simulated")
            yield told + len(questions)


def configured_items(config: Config, seed: int) -> Labelled:
    return load_labelled(
        config.items,
        config.labels or None,
        config.items_per_class,
        seed,
        config.features or None,
        config.columns,
    )


def concepts_of(participant: str, classes: Classes) -> Concepts:
    """Without a participant's tree, all classes are siblings."""
    return participant or np.unique(classes).tolist()


def contents_of(labelled: Labelled, truth: Tree) -> dict[str, str]:
    """Digests, since a file may change while its path, and so the config, stays the same."""
    items, _, features = labelled
    return {
        "items": digest(repr([*zip(items.names, items.digests(), strict=True)]).encode()),
        "features": "" if features is None else digest(np.ascontiguousarray(features).data),
        "classes or concepts": digest(repr([truth.parent.tolist(), truth.node_of_item.tolist()]).encode()),
    }


def open_simulation(
    workdir: Path,
    config: Config,
    seed: int,
    labelled: Labelled | None = None,
    read_known: ReadKnown | None = None,
) -> Simulation:
    """Starts the config's experiment in `workdir`, or resumes it there. `labelled` replaces its items."""
    labelled = labelled or configured_items(config, seed)
    items, classes, features = labelled
    if classes is None:
        raise InputError(f"{config.items} has no classes for a virtual participant to go by; give --labels.")
    concepts = concepts_of(config.participant, classes)
    truth = VirtualParticipant(concepts, classes).tree  # Refuses a misfit before anything is written.
    known = read_known(items) if read_known else Known({}, [])
    contents = contents_of(labelled, truth)
    contents["known labels"] = digest(repr(known).encode()) if any(known) else ""
    if (workdir / FILE_NAME).exists():
        study = Study.open(workdir, strategy=config.strategy, backbone=config.functions())
        _check_resumable(study, config, seed, contents)
        _state(study, known)
        return Simulation(study, _participant(study, concepts, classes), config)
    study = Study.create(workdir, items, config, seed, features=features)
    study.database.store_setting("simulation", contents)
    try:
        _state(study, known)
        study.model(EVERYONE)
        return Simulation(study, _participant(study, concepts, classes), config)
    except InputError:
        # The remedy is often another setting, with which this still empty study would refuse to resume.
        study.close()
        study.database.path.unlink()
        raise


def _state(study: Study, known: Known) -> None:
    if any(known):
        import_known(study, known)


def _participant(study: Study, concepts: Concepts, classes: np.ndarray) -> VirtualParticipant:
    appearance, config = None, study.config
    if config.manner == "appearance" or config.misread:
        rows, inputs = study.catalogue.inputs()
        appearance = vectors = inputs.vectors()
        if vectors is not None and len(rows) < len(classes):
            appearance = np.zeros((len(classes), vectors.shape[1]), np.float32)
            appearance[rows] = vectors
    return VirtualParticipant(
        concepts, classes, config.noise, config.manner, appearance, config.misread, config.overlook
    )


def _check_resumable(study: Study, config: Config, seed: int, contents: dict[str, str]) -> None:
    stored = dataclasses.asdict(study.config) | {"seed": study.seed}
    wanted = dataclasses.asdict(config.resuming(study.config)) | {"seed": seed, "budget": study.config.budget}
    # The length may change, but not from forced triplets to screens or back.
    if config.minutes and study.config.minutes:
        wanted["minutes"] = study.config.minutes
    changed = [name for name in stored if not _same_setting(stored[name], wanted[name])]
    started_with = study.database.setting("simulation", {})
    replaced = [name for name in contents if started_with.get(name, "") != contents[name]]
    if others := study.log.sources() - {"simulated"}:
        whose = "model-labelled" if others == {"model"} else "a person's"
        cause = f"holds {whose} answers, and simulated ones must not join them"
    elif not started_with:
        cause = "was not started as a simulation"
    elif changed:
        cause = f"was started with {changed[0]}={stored[changed[0]]!r}, not {wanted[changed[0]]!r}"
    elif replaced:
        cause = f"was started with other {replaced[0]}"
    else:
        return
    study.close()
    raise InputError(f"The study in {study.workdir} {cause}; choose another --workdir.")


def _same_setting(stored: object, wanted: object) -> bool:
    if isinstance(stored, str) and isinstance(wanted, str) and stored and wanted:
        return Path(stored).resolve() == Path(wanted).resolve()
    return stored == wanted
