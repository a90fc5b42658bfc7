"""How much is asked between one update of the model and the next."""

from hke_jax.config import Config


def round_size(config: Config, told: int, of_screens: bool) -> int:
    """Rounds grow with the answers so far, so that a long study needs few updates."""
    if not (told or of_screens):
        return config.first_round
    return max(config.screen_round if of_screens else config.round_size, int(config.round_growth * told))


def fits(seconds: float, minutes: float) -> bool:
    return round(seconds, 6) <= round(60 * minutes, 6)
