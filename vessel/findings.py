"""What can be seen in a frame besides its two borders."""

from enum import StrEnum


class Finding(StrEnum):
    """Arrays of findings hold one row for each member, in this order, and one column for each ray."""

    SHADOW = "shadow"
    SIDE_BRANCH = "side_branch"
    STENT = "stent"
    GUIDE_CATHETER = "guide_catheter"
    NO_VESSEL = "no_vessel"

    @property
    def row(self) -> int:
        return list(Finding).index(self)
