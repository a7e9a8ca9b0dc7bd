"""A project made by the first release has a Snakefile that imports these two names. It is told how to upgrade."""

from exposure_bias.errors import UserError

WITHDRAWN = ""


class Workflow:
    def __init__(self, main: bool):
        raise UserError(
            "This project has the workflow files of an earlier version. Run `exposure-bias upgrade`, which refreshes "
            "them and keeps your runs."
        )
