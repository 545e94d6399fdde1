"""The ways in which work is refused, or fails."""


class UsageError(ValueError):
    """A call that cannot be carried out as given. Nothing was processed."""


class PullbackError(Exception):
    """A fault of one pullback that trying again will not mend.

    The message is shown in tables and Prefect's records, so it never holds a path or text from a header.
    """


class PassingFault(Exception):
    """A fault of the machine's, such as a share that is away, after which a stage is tried again."""
