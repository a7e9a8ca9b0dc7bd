"""The one error that is shown to a user without a traceback."""


class UserError(Exception):
    """A fault the user can mend. The message names the cause and, where there is one, the remedy."""
