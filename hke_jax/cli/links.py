"""List the links with which people answer, make one, or withdraw one. `hke ask` may be running meanwhile."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from hke_jax.errors import InputError

_TERMS = ("parameter", "screens", "code", "return_to")


def define_flags(values: flags.FlagValues) -> None:
    registry: dict[str, Any] = {"flag_values": values}
    flags.DEFINE_string("workdir", None, "The study's folder.", **registry)
    flags.DEFINE_multi_string(
        "person", [], "Make this person's link. It can be given many times.", **registry
    )
    flags.DEFINE_boolean(
        "open", False, "Make the open link, on which each visitor is a new person.", **registry
    )
    flags.DEFINE_boolean(
        "withdraw", False, "Withdraw the link of --person or --open. Answers stay.", **registry
    )
    flags.DEFINE_string("parameter", None, "The query parameter that holds a visitor's id.", **registry)
    flags.DEFINE_integer("screens", None, "The link ends after so many answers; 0 for no end.", 0, **registry)
    flags.DEFINE_string("code", None, "A completion code, shown at the end.", **registry)
    flags.DEFINE_string(
        "return_to", None, "An address offered at the end; {id} stands for the id.", **registry
    )


def main(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    names: list[str | None] = [*values.person, *[None] * values.open]
    given = {name: values[name].value or None for name in _TERMS if values[name].present}
    if not values.workdir:
        raise InputError("Links belong to a study; give --workdir.")
    if not names and (given or values.withdraw):
        raise InputError("Say which link; give --person=NAME or --open.")
    if given and values.withdraw:
        raise InputError(f"--withdraw ends a link; leave out --{next(iter(given))}.")

    from hke_jax.storage.database import Database
    from hke_jax.storage.names import known_people, lookalikes
    from hke_jax.ui.server.address import LOOPBACK, settled_address
    from hke_jax.ui.server.sharing import Sharing

    workdir = Path(values.workdir).expanduser()
    with contextlib.closing(Database.open(workdir)) as database:
        address = settled_address(workdir)
        sharing = Sharing(database, address.token)
        if values.withdraw:
            sharing.withdraw_all(names)
            print("Withdrawn. The answers stay.")
            return
        links = sharing.amend_all(names, **given) if names else sharing.links()["links"]
        people = known_people(database)
    for link in links:
        print(address.url(link["token"]), _in_words(link), sep="  ")
    for name, link in zip(values.person, links, strict=False):
        if link["person"] != " ".join(name.split()):
            print(f"{name!r} is a former name of {link['person']!r}; give someone else another name.")
        elif similar := lookalikes(link["person"], people):
            print(f"Is {name!r} the same person as {similar[0]!r}? Then join them with `hke people merge`.")
    if not links:
        print("There are no links; make one with --person=NAME or --open.")
    elif address.host == LOOPBACK and not address.public:
        print("Only this computer can open these; give `hke ask` --host or --address, and list them again.")


def _in_words(link: dict[str, Any]) -> str:
    is_open = link["person"] is None
    return "; ".join(
        [
            "(open)" if is_open else link["person"],
            *([f"made for {link['made_for']}"] if link["made_for"] else []),
            f"visitors: {link['visitors']}" if is_open else f"answers: {link['answered']}",
            *(f"{name}: {value}" for name, value in link["terms"].items() if value),
        ]
    )
