"""The one error that users are meant to read."""


class UserError(Exception):
    """A fault in a config, a file or the surroundings. Shown as it is, with no traceback."""
