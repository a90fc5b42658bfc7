"""The one exception that front ends show to a person."""


class InputError(ValueError):
    """A mistake that the user can mend. Its message is one line that names the cause and the remedy."""
