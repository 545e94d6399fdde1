"""The contour formats of other tools. Readers give a tracing for each frame, counted from 0, in source pixels."""

from pathlib import Path

from ...vessel.errors import UsageError
from ..entries import Tracing
lazy from .echoplaque import read_echoplaque
lazy from .holorama import read_holorama
lazy from .masks import read_mask_folder, read_nifti

_LARGEST_MB = 500


def read_contours(path: Path, count: int, shape: tuple[int, int]) -> dict[int, Tracing]:
    """The tracings in a file or a folder, for a pullback of `count` frames of this shape."""
    name = path.name.lower()
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    try:
        if path.is_dir():
            return read_mask_folder(path, shape)
        if name.endswith((".nii", ".nii.gz")):
            return read_nifti(path, count, shape)
        if not name.endswith((".xml", ".json")):
            raise UsageError("contours are read from .xml, .json, .nii, .nii.gz or a folder of masks")
        if path.stat().st_size > _LARGEST_MB * 10**6:
            raise UsageError(f"it is past the limit of {_LARGEST_MB} MB")
        return read_echoplaque(path, count, shape) if name.endswith(".xml") else read_holorama(path, count)
    except UsageError as error:
        raise UsageError(f"{path.name}: {error}.") from None
    except Exception as error:  # Each parser has its own ways to fail.
        raise UsageError(f"{path.name} is damaged, or not in a known form: {error}") from None
