"""Sorting exceptions into passing and permanent faults, with words that are safe to record."""

import os
import traceback
from pathlib import Path

from ..storage.files import DamagedRecord
from ..vessel.errors import PassingFault, PullbackError, UsageError


def without_paths(error: Exception) -> PullbackError | PassingFault:
    """Other libraries' messages may quote a path or a header, so only their kind and place are kept."""
    match error:
        case PullbackError() | PassingFault():
            return error
        case DamagedRecord() | UsageError():
            return PullbackError(str(error))
        case OSError(errno=int(number)):
            return PassingFault(f"a file could not be read or written: {os.strerror(number)}")
        case MemoryError() | RuntimeError() if "Memory" in type(error).__name__:
            return PassingFault("memory ran out")
    place = traceback.extract_tb(error.__traceback__)[-1]
    return PassingFault(f"an unexpected {type(error).__name__} in {Path(place.filename).name}, line {place.lineno}")
