"""How a check ends, other than by passing."""


class Failed(Exception):
    pass


class OutOfTime(Exception):
    pass


class Skipped(Exception):
    """This machine or build lacks something that the check needs."""


def require(holds: bool, finding: str) -> str:
    if not holds:
        raise Failed(finding)
    return finding
