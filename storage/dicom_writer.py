"""Writing frames as an ultrasound multi-frame DICOM file, for the demo and the benchmarks."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.valuerep import format_number_as_ds

from .recording import Labels


def encode_jpeg(frame: np.ndarray, quality: int = 90) -> bytes:
    sampling = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422]
    return cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality, *sampling])[1].tobytes()


def write_pullback(
    path: Path,
    jpegs: Iterable[bytes],
    *,
    pixel_mm: float,
    fps: float,
    speed_mm_s: float,
    labels: Labels | None = None,
) -> None:
    """Write a motorised pullback whose frames are baseline JPEG pictures, grey or colour."""
    frames = list(jpegs)
    first = cv2.imdecode(np.frombuffer(frames[0], np.uint8), cv2.IMREAD_UNCHANGED)
    assert first is not None
    ds = Dataset()
    ds.file_meta = FileMetaDataset()
    ds.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    ds.SOPClassUID, ds.Modality = uid.UltrasoundMultiFrameImageStorage, "IVUS"
    ds.SOPInstanceUID, ds.SeriesInstanceUID, ds.StudyInstanceUID = (uid.generate_uid() for _ in range(3))
    ds.Manufacturer, ds.SpecificCharacterSet = "ivusflow", "ISO_IR 192"
    if labels:
        ds.ClinicalTrialSubjectID, ds.ClinicalTrialTimePointID = labels.subject, labels.visit

    ds.Rows, ds.Columns, ds.NumberOfFrames = first.shape[0], first.shape[1], len(frames)
    ds.BitsAllocated, ds.BitsStored, ds.HighBit, ds.PixelRepresentation = 8, 8, 7, 0
    ds.SamplesPerPixel, ds.PhotometricInterpretation = 1, "MONOCHROME2"
    if first.ndim == 3:
        ds.SamplesPerPixel, ds.PhotometricInterpretation, ds.PlanarConfiguration = 3, "YBR_FULL_422", 0

    ds.FrameIncrementPointer, ds.FrameTime = 0x00181063, format_number_as_ds(1000 / fps)
    ds.IVUSAcquisition, ds.IVUSPullbackRate = "MOTOR_PULLBACK", format_number_as_ds(float(speed_mm_s))
    region = Dataset()
    region.RegionSpatialFormat, region.RegionDataType, region.RegionFlags = 1, 1, 0
    region.RegionLocationMinX0, region.RegionLocationMinY0 = 0, 0
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = ds.Columns - 1, ds.Rows - 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX = region.PhysicalDeltaY = pixel_mm / 10
    ds.SequenceOfUltrasoundRegions = [region]
    ds.PixelData = encapsulate(frames)
    ds.save_as(path, enforce_file_format=True)
