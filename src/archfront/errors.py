"""The errors that users are meant to see."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the way out."""


class SearchError(RuntimeError):
    """The input was fine, but the work could not be done."""
