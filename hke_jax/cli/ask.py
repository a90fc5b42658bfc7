"""Ask a person in the browser. Run it again with --workdir alone to go on: the study keeps its flags."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from hke_jax.cli.known import define_known_flags, state_known
from hke_jax.cli.opening import open_or_start
from hke_jax.cli.programs import chosen_program, define_program_flags, names_program
from hke_jax.cli.settings import define_config_flags, overrides
from hke_jax.errors import InputError

ENDS_BY_CTRL_C = True
_LOOPBACK = "127.0.0.1"
# These may differ from one sitting to the next.
_CHANGEABLE = ("items", "budget", "question", "participant", "adapt")


def define_flags(values: flags.FlagValues) -> None:
    registry: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_string("workdir", None, "The study's folder.", **registry)
    flags.DEFINE_integer("budget", None, "The most answers from each person; at first no limit.", **registry)
    flags.DEFINE_boolean("unlimited", False, "Lift the study's budget.", **registry)
    flags.DEFINE_integer(
        "port", 0, "0 takes the study's last port, or else any free one.", 0, 65535, **registry
    )
    flags.DEFINE_string(
        "host", _LOOPBACK, "Where to listen; 0.0.0.0 serves others on your network.", **registry
    )
    flags.DEFINE_string(
        "address", None, "Where people reach a proxy in front, such as https://example.org/hke/.", **registry
    )
    flags.DEFINE_string(
        "kind",
        None,
        "screens, as in a new study: the model chooses among the kinds. Or one kind alone, such as the forced"
        " triplets odd_one_out and anchored.",
        **registry,
    )
    flags.DEFINE_integer(
        "checks", 4, "The most questions asked again, to measure consistency.", 0, **registry
    )
    flags.DEFINE_boolean(
        "together",
        None,
        "Choose everyone's questions for the common tree, rather than their own; by default for screens.",
        **registry,
    )
    flags.DEFINE_string(
        "participant", None, "A program that sorts beside people: chat, or my_module:my_function.", **registry
    )
    define_program_flags(values)
    define_known_flags(values)
    define_config_flags(values, shortcuts=("items", "features", "columns", "question"))


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    if not values.workdir:
        raise InputError("Answers need a folder to be kept in; give --workdir.")
    if not values.host:
        raise InputError("--host is empty; give an address, or 0.0.0.0 to serve others on your network.")
    if values.unlimited and "budget" in overrides(values):
        raise InputError("--unlimited lifts the budget; leave out one of the two.")
    if values.participant and not names_program(values.participant):
        raise InputError("--participant is a program here: chat, or my_module:my_function.")
    program = chosen_program(values, values.participant or "")

    from hke_jax.cli.runtime import start_jax
    from hke_jax.study.programs.asking import working_beside
    from hke_jax.ui.answering.asking import SCREENS, Asking, resume
    from hke_jax.ui.server.address import checked_public, read_address, settled_address
    from hke_jax.ui.server.serving import serve
    from hke_jax.ui.service import Service

    Asking(values.kind or SCREENS).checked()  # Before a study is started.
    public = values.address and checked_public(values.address)
    start_jax()
    study, known = open_or_start(values, Path(values.workdir).expanduser(), _CHANGEABLE)
    with study:
        if "adapt" in overrides(values):
            study.change_settings(adapt=overrides(values)["adapt"])
        state_known(study, known)
        address = read_address(study.workdir) if public is None else settled_address(study.workdir, public)
        is_shared = values.host != _LOOPBACK or bool(address and address.public)
        service = Service(study, *resume(study, **_given(values)), needs_name=is_shared)
        with contextlib.closing(service), working_beside(study, program):
            serve(service, values.host, values.port)
            print("\nEvery answer is saved; the same command goes on from here.", flush=True)


def _given(values: flags.FlagValues) -> dict[str, Any]:
    """The flags on this command line that shape the screens."""
    given = {name: values[name].value for name in ("kind", "checks", "together") if values[name].present}
    given |= {name: value for name, value in overrides(values).items() if name in ("budget", "question")}
    return given | ({"budget": None} if values.unlimited else {})
