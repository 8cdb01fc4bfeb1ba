"""The one exception that bad input raises."""


class InputError(ValueError):
    """Bad input. The message names the argument, the rule and the offending value or row."""
