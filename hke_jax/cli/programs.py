"""The flags that choose a program as participant."""

from typing import TYPE_CHECKING, Any

from absl import flags

from hke_jax.config import RETRIES, WORKERS
from hke_jax.errors import InputError
from hke_jax.user_code import names_code

if TYPE_CHECKING:
    from hke_jax.participants.program import Program

CHAT = "chat"
_OF_CHAT = ("model", "endpoint", "call_budget", "token_budget", "timeout")
_OF_PROGRAM = ("name", "workers", "retries", "sorts", "group_by")


def names_program(participant: str) -> bool:
    return participant == CHAT or names_code(participant)


def define_call_flags(values: flags.FlagValues) -> None:
    options: dict[str, Any] = {"upper_bound": 1000, "flag_values": values}
    flags.DEFINE_integer(
        "workers", WORKERS, "The calls to a program participant that run at once.", 1, **options
    )
    flags.DEFINE_integer(
        "retries", RETRIES, "Further tries before a program's screen is skipped.", 0, **options
    )


def define_program_flags(values: flags.FlagValues) -> None:
    define_call_flags(values)
    for define, name, words in (
        (flags.DEFINE_string, "name", "A program participant's name; by default its function's or model's."),
        (flags.DEFINE_boolean, "sorts", "Have a program label every item, as chat does by default."),
        (flags.DEFINE_string, "group_by", "For a program: what makes items one concept, in a sentence."),
        (flags.DEFINE_string, "model", "For --participant=chat: the model's name at the endpoint."),
        (
            flags.DEFINE_string,
            "endpoint",
            "Its base address, which gets the items. A key goes in HKE_API_KEY.",
        ),
        (flags.DEFINE_integer, "call_budget", "The most calls to it in this study; by default 1,000."),
        (flags.DEFINE_integer, "token_budget", "The most tokens in this study; by default 2,000,000."),
        (flags.DEFINE_float, "timeout", "The seconds that a call to it may take; by default 120."),
    ):
        define(name, None, words, flag_values=values)


def chosen_program(values: flags.FlagValues, participant: str) -> "Program | None":
    """None if the participant is no program."""
    of_chat: dict[str, Any]
    of_program: dict[str, Any]
    of_chat, of_program = (
        {name: values[name].value for name in names if values[name].present}
        for names in (_OF_CHAT, _OF_PROGRAM)
    )
    if of_chat and participant != CHAT:
        raise InputError(f"--{next(iter(of_chat))} is for a language model; give --participant=chat.")
    if not names_program(participant):
        for name in of_program:
            raise InputError(f"--{name} is for a program; give --participant=chat, or my_module:my_function.")
        return None

    from hke_jax.participants.chat import Chat
    from hke_jax.participants.program import Program

    if participant != CHAT:
        return Program.of(participant, **of_program)
    return Program.of(Chat(of_chat.pop("model", ""), of_chat.pop("endpoint", ""), **of_chat), **of_program)
