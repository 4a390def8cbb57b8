"""The command that writes the report."""


def report() -> None:
    """Write one HTML page on a run, on several runs or on a table of trials."""
