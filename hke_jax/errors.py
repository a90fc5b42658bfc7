"""The exceptions that front ends show to a person."""


class InputError(ValueError):
    """A mistake that the user can mend. Its message is one line that names the cause and the remedy."""


class NotYetError(InputError):
    """Nothing is wrong with the request, which may be made again."""
