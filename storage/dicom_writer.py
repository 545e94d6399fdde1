"""Writing frames as an ultrasound multi-frame DICOM file that names no patient."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.valuerep import format_number_as_ds

from ..vessel.calibration import Calibration
from ..vessel.errors import UsageError

_EMPTY = (
    *("PatientName", "PatientBirthDate", "PatientSex", "PatientOrientation", "ReferringPhysicianName"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber"),
)


def own_uid(*parts: object) -> uid.UID:
    """The same for the same parts, so that a second export replaces the first in an archive."""
    return uid.generate_uid(entropy_srcs=["ivusflow", *map(str, parts)])


def encode_jpeg(frame: np.ndarray, quality: int = 90) -> bytes:
    sampling = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422]
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality, *sampling])[1].tobytes()


def pullback_header(name: str, count: int, shape: tuple[int, int], calibration: Calibration) -> Dataset:
    """The header of uncompressed grey frames. Only what the calibration knows is stated."""
    ds = Dataset()
    ds.file_meta = FileMetaDataset()
    ds.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    ds.SOPClassUID, ds.Modality, ds.Manufacturer = uid.UltrasoundMultiFrameImageStorage, "US", "ivusflow"
    ds.SOPInstanceUID, ds.SeriesInstanceUID, ds.StudyInstanceUID = (own_uid(name, level) for level in range(3))
    for keyword in _EMPTY:
        setattr(ds, keyword, "")
    ds.PatientID, ds.SeriesNumber, ds.InstanceNumber = name, 1, 1
    ds.BodyPartExamined = "CORONARYARTERY"
    ds.ImageType, ds.SpecificCharacterSet = ["DERIVED", "SECONDARY", "INTRAVASCULAR", "0001"], "ISO_IR 192"

    ds.NumberOfFrames, (ds.Rows, ds.Columns) = count, shape
    ds.BitsAllocated, ds.BitsStored, ds.HighBit, ds.PixelRepresentation = 8, 8, 7, 0
    ds.SamplesPerPixel, ds.PhotometricInterpretation = 1, "MONOCHROME2"
    if fps := calibration.fps:
        ds.FrameIncrementPointer, ds.FrameTime = 0x00181063, format_number_as_ds(1000 / fps)
        if calibration.frame_steps:
            del ds.FrameTime
            increments_ms = np.diff(calibration.frame_steps, prepend=0) * 1000 / fps
            ds.FrameIncrementPointer, ds.FrameTimeVector = 0x00181065, [f"{each:.6g}" for each in increments_ms]
    if calibration.speed_mm_s:
        ds.IVUSAcquisition = "MOTOR_PULLBACK"
        ds.IVUSPullbackRate = format_number_as_ds(float(calibration.speed_mm_s))
        ds.IVUSPullbackStartFrameNumber = (calibration.start_frame or 0) + 1
        ds.IVUSPullbackStopFrameNumber = (calibration.stop_frame or count - 1) + 1
        if calibration.gated and fps:
            del ds.IVUSPullbackRate
            ds.IVUSAcquisition, ds.IVUSGatedRate = "GATED_PULLBACK", format_number_as_ds(calibration.speed_mm_s / fps)
    if calibration.pixel_mm:
        region = Dataset()
        region.RegionSpatialFormat, region.RegionDataType, region.RegionFlags = 1, 1, 0
        region.RegionLocationMinX0, region.RegionLocationMinY0 = 0, 0
        region.RegionLocationMaxX1, region.RegionLocationMaxY1 = ds.Columns - 1, ds.Rows - 1
        region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
        region.PhysicalDeltaX, region.PhysicalDeltaY = (side / 10 for side in calibration.pixel_mm)
        ds.SequenceOfUltrasoundRegions = [region]
    return ds


def write_frames(path: Path, ds: Dataset, frames: Iterable[np.ndarray]) -> None:
    """Uncompressed, through a file so that the frames are never all in memory."""
    if ds.NumberOfFrames * ds.Rows * ds.Columns >= 2**32 - 1:
        raise UsageError(f"{ds.PatientID} is past the 4 GB that an uncompressed DICOM file can hold.")
    with tempfile.TemporaryFile(dir=path.parent) as pixels:
        pixels.writelines(frame.tobytes() for frame in frames)
        pixels.seek(0)
        ds.add_new("PixelData", "OB", pixels)
        ds.save_as(path, enforce_file_format=True)
        del ds.PixelData


def write_pullback(path: Path, jpegs: Iterable[bytes], *, pixel_mm: float, fps: float, speed_mm_s: float) -> None:
    """A motorised pullback whose frames are baseline JPEG pictures, grey or colour."""
    frames = list(jpegs)
    first = np.asarray(cv2.imdecode(np.frombuffer(frames[0], np.uint8), cv2.IMREAD_UNCHANGED))
    ds = pullback_header(path.stem, len(frames), first.shape[:2], Calibration.given(pixel_mm, fps, speed_mm_s, None))
    ds.file_meta.TransferSyntaxUID, ds.LossyImageCompression = uid.JPEGBaseline8Bit, "01"
    if first.ndim == 3:
        ds.SamplesPerPixel, ds.PhotometricInterpretation, ds.PlanarConfiguration = 3, "YBR_FULL_422", 0
    ds.PixelData = encapsulate(frames)
    ds.save_as(path, enforce_file_format=True)
