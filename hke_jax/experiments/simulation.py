"""A study answered by a virtual participant."""

import dataclasses
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hke_jax.config import Config
from hke_jax.data.labels import Labelled, load_labelled
from hke_jax.errors import InputError
from hke_jax.participants.virtual import VirtualParticipant
from hke_jax.storage.database import FILE_NAME
from hke_jax.study.study import Study

_NAME = "simulated"
# Keeps the participant's random numbers apart from any other use of the seed.
_ANSWER_STREAM = 1


class Simulation(NamedTuple):
    study: Study
    participant: VirtualParticipant
    config: Config

    def rounds(self, stops: Collection[int] = ()) -> Iterator[int]:
        """Asks and answers up to the budget, and yields the number of answers after each round.

        A round's size and answers depend only on that number, so a resumed run goes on as the unbroken one.
        A round also ends at each of `stops`.
        """
        study, config = self.study, self.config
        while (told := len(study.answers())) < config.budget:
            size = max(config.round_size, int(config.round_growth * told)) if told else config.first_round
            end = min(stop for stop in (told + size, config.budget, *stops) if stop > told)
            questions = study.ask(end - told)
            if not len(questions):
                return
            odd = self.participant.answer(
                questions, np.random.default_rng([_ANSWER_STREAM, study.seed, told])
            )
            study.tell(questions, odd, _NAME, source="simulated")
            yield told + len(questions)


def open_simulation(workdir: Path, config: Config, seed: int, labelled: Labelled | None = None) -> Simulation:
    """Starts the config's experiment in `workdir`, or resumes it there. `labelled` replaces its items."""
    items, classes, features = labelled or load_labelled(
        config.items, config.labels or None, config.items_per_class, seed, config.features or None
    )
    if classes is None:
        raise InputError(f"{config.items} has no classes for a virtual participant to go by; give --labels.")
    concepts = config.participant or np.unique(classes).tolist()
    VirtualParticipant(concepts, classes)  # Refuses a tree that does not fit before anything is written.
    if (workdir / FILE_NAME).exists():
        study = Study.open(workdir)
        _check_resumable(study, config, seed, list(items.names))
    else:
        study = Study.create(workdir, items, config, seed, features=features)
    appearance = None
    if config.manner == "appearance":
        rows, inputs = study.catalogue.inputs()
        if (vectors := inputs.vectors()) is not None:
            appearance = np.zeros((len(items), vectors.shape[1]), np.float32)
            appearance[rows] = vectors
    return Simulation(
        study, VirtualParticipant(concepts, classes, config.noise, config.manner, appearance), config
    )


def _check_resumable(study: Study, config: Config, seed: int, item_names: list[str]) -> None:
    stored = dataclasses.asdict(study.config) | {"seed": study.seed}
    wanted = dataclasses.asdict(config) | {"seed": seed, "budget": study.config.budget}
    changed = [name for name in stored if not _same_setting(stored[name], wanted[name])]
    if study.log.sources() - {"simulated"}:
        cause = "holds a person's answers, and simulated ones must not join them"
    elif changed:
        cause = f"was started with {changed[0]}={stored[changed[0]]!r}, not {wanted[changed[0]]!r}"
    elif study.item_names != item_names:
        cause = "was started with other items"
    else:
        return
    study.close()
    raise InputError(f"The study in {study.workdir} {cause}; choose another --workdir.")


def _same_setting(stored: object, wanted: object) -> bool:
    if isinstance(stored, str) and isinstance(wanted, str) and stored and wanted:
        return Path(stored).resolve() == Path(wanted).resolve()
    return stored == wanted
