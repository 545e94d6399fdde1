"""Contours and areas as a DICOM structured report (TID 1500). It needs the extra `dicom-sr`."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ...vessel.contours import area
from ..dicom_writer import own_uid
from ..entries import Tracing
from ..files import digest

_MM2, _PERCENT = Code("mm2", "UCUM", "square millimeter"), Code("%", "UCUM", "percent")
_LUMEN_AREA = Code("397415007", "SCT", "Vessel lumen cross-sectional area")


def write_report(
    path: Path, image: Dataset, tracings: Mapping[int, Tracing], left_out: set[int], pixel_mm: np.ndarray
) -> None:
    """A report whose contours refer to the frames of `image`."""
    groups = []
    for frame, tracing in tracings.items():
        lumen_mm2, eem_mm2 = (float(area(pixel_mm * each)) if each else 0.0 for each in (tracing.lumen, tracing.eem))
        remark = " (left out)" if frame in left_out else ""
        if tracing.lumen:
            values = [(_LUMEN_AREA, lumen_mm2, _MM2)]
            groups.append(_group(image, frame, f"lumen{remark}", codes.SCT.LumenOfArtery, tracing.lumen, values))
        if tracing.eem:
            values = [(codes.DCM.EEMCrossSectionalArea, eem_mm2, _MM2)]
            if lumen_mm2:
                values.append((codes.DCM.PlaquePlusMediaCrossSectionalArea, eem_mm2 - lumen_mm2, _MM2))
                values.append((codes.DCM.PlaqueBurden, 100 * (1 - lumen_mm2 / eem_mm2), _PERCENT))
            groups.append(_group(image, frame, f"EEM{remark}", codes.SCT.ExternalElasticMembrane, tracing.eem, values))
    device = sr.DeviceObserverIdentifyingAttributes(own_uid("device"), name="ivusflow")
    observer = sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device))
    sr.ComprehensiveSR(
        evidence=[image],
        content=sr.MeasurementReport(observer, codes.SCT.IntravascularUltrasound, groups),
        series_instance_uid=own_uid(image.SOPInstanceUID, "reports"),
        series_number=2,
        sop_instance_uid=own_uid(image.SOPInstanceUID, digest(tracings, sorted(left_out), pixel_mm.tolist())),
        instance_number=1,
        manufacturer="ivusflow",
        software_versions=version("ivusflow"),
        is_complete=True,
        specific_character_set="ISO_IR 192",
    ).save_as(path, enforce_file_format=True)


def _group(
    image: Dataset, frame: int, name: str, finding: Code, points: list, values: list[tuple[Code, float, Code]]
) -> sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    source = sr.SourceImageForRegion(image.SOPClassUID, image.SOPInstanceUID, [frame + 1])
    # DICOM puts 0, 0 at the corner of the first pixel, and not at its centre.
    outline = np.array([*points, points[0]]) + 0.5
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(own_uid(image.SOPInstanceUID, frame, finding.value), f"frame {frame + 1} {name}"),
        sr.ImageRegion(sr.GraphicTypeValues.POLYLINE, outline, source),
        finding_type=finding,
        measurements=[sr.Measurement(code, round(value, 4), unit) for code, value, unit in values],
    )
