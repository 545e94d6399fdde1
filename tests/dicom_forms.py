"""One pullback, saved in each form that consoles and archives use."""

import zipfile

import cv2
import imagecodecs
import numpy as np
from helpers import CALIBRATION, CONSOLE, FPS, SPEED_MM_S
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from ivusflow.storage.dicom_writer import encode_jpeg, pullback_header


def header(frames, syntax=uid.ExplicitVRLittleEndian, colours="MONOCHROME2", bits=8, **tags):
    ds = pullback_header("test", len(frames), frames.shape[1:3], CALIBRATION)
    ds.file_meta.TransferSyntaxUID, ds.PhotometricInterpretation = syntax, colours
    ds.BitsAllocated, ds.BitsStored, ds.HighBit = 8 if bits == 8 else 16, bits, bits - 1
    if colours.startswith(("RGB", "YBR")):
        ds.SamplesPerPixel, ds.PlanarConfiguration = 3, 0
    for name, value in tags.items():
        setattr(ds, name, value)
    return ds


def native(frames, data=None, **options):
    ds = header(frames, **options)
    ds.PixelData = (frames if data is None else data).tobytes()
    return ds


def packed(frames, syntax, encode, **options):
    ds = header(frames, syntax, **options)
    ds.PixelData = encapsulate([bytes(encode(frame)) for frame in frames])
    return ds


def rgb(frames):
    return np.repeat(frames[..., None], 3, -1)


def ybr(frames):
    return np.stack([frames, *[np.full_like(frames, 128)] * 2], -1)


def ybr_422(frames):
    pairs = frames.reshape(*frames.shape[:2], -1, 2)
    return native(frames, np.concatenate([pairs, np.full_like(pairs, 128)], -1), colours="YBR_FULL_422")


def palette(frames):
    ds = native(255 - frames, colours="PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        ds.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        ds.add_new(f"{colour}PaletteColorLookupTableData", "OW", (np.arange(255, -1, -1, dtype="<u2") * 257).tobytes())
    return ds


def rle(frames):
    ds = native(frames)
    ds.compress(uid.RLELossless, encoding_plugin="pydicom")
    return ds


def tall_pixels(frames):
    ds = native(np.stack([cv2.resize(frame, (384, 256), interpolation=cv2.INTER_CUBIC) for frame in frames]))
    ds.SequenceOfUltrasoundRegions[0].PhysicalDeltaX = CONSOLE.pixel_mm / 15
    return ds


def on_a_screen(frames, regions=True):
    screens = np.zeros((len(frames), 340, 480), np.uint8)
    screens[:, 30:286, 200:456] = frames
    for screen in screens:
        cv2.putText(screen, "MUSTERMANN", (5, 60), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255,), 2)
    ds = native(screens)
    scan, ecg = ds.SequenceOfUltrasoundRegions[0], Dataset()
    scan.RegionLocationMinX0, scan.RegionLocationMinY0, scan.RegionLocationMaxX1, scan.RegionLocationMaxY1 = (
        200,
        30,
        455,
        285,
    )
    ecg.RegionSpatialFormat, ecg.RegionDataType, ecg.PhysicalUnitsXDirection, ecg.PhysicalDeltaX = 4, 10, 4, 0.004
    ds.SequenceOfUltrasoundRegions = [ecg, scan]
    return ds if regions else spacing_and_cine_rate(ds)


def spacing_and_cine_rate(ds):
    del ds.SequenceOfUltrasoundRegions, ds.FrameTime, ds.FrameIncrementPointer
    ds.PixelSpacing, ds.CineRate, ds.RecommendedDisplayFrameRate = [f"{CONSOLE.pixel_mm:.8f}"] * 2, FPS, 30
    return ds


def time_vector(frames):
    ds = native(frames, FrameIncrementPointer=0x00181065, FrameTime=33, IVUSPullbackStartFrameNumber=0)
    ds.FrameTimeVector = [0] + [f"{1000 / FPS:.5f}"] * (len(frames) - 1)
    return ds


def boston(frames):
    ds = native(frames, syntax=uid.ImplicitVRLittleEndian, Manufacturer="Boston Scientific", Modality="US")
    del ds.IVUSPullbackRate, ds.IVUSAcquisition
    ds.private_block(0x000B, "BSC", create=True).add_new(0x01, "DS", SPEED_MM_S)
    return ds


DATASETS = {
    "raw": native,
    "big endian": lambda f: native(f, (f * np.uint16(257)).astype(">u2"), bits=16, syntax=uid.ExplicitVRBigEndian),
    "deflated": lambda f: native(f, syntax=uid.DeflatedExplicitVRLittleEndian),
    "inverted": lambda f: native(255 - f, colours="MONOCHROME1"),
    "12 bits of 16": lambda f: native(f, (f * (4095 / 255)).round().astype("<u2"), bits=16),
    "rgb": lambda f: native(f, rgb(f), colours="RGB"),
    "rgb planes": lambda f: native(f, rgb(f).transpose(0, 3, 1, 2), colours="RGB", PlanarConfiguration=1),
    "ybr": lambda f: native(f, ybr(f), colours="YBR_FULL"),
    "ybr 422": ybr_422,
    "palette": palette,
    "rle": rle,
    "lossless jpeg": lambda f: packed(f, uid.JPEGLosslessSV1, lambda x: imagecodecs.jpeg8_encode(x, lossless=True)),
    "lossless jpeg rgb": lambda f: packed(
        rgb(f), uid.JPEGLosslessSV1, lambda x: imagecodecs.jpeg8_encode(x, lossless=True), colours="RGB"
    ),
    "jpeg-ls": lambda f: packed(f, uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "jpeg 2000": lambda f: packed(f, uid.JPEG2000Lossless, lambda x: imagecodecs.jpeg2k_encode(x, codecformat="j2k")),
    "spacing and cine rate": lambda f: spacing_and_cine_rate(native(f)),
    "time vector": time_vector,
    "boston": boston,
    "on a screen": on_a_screen,
    "on a screen without regions": lambda f: on_a_screen(f, regions=False),
    "tall pixels": tall_pixels,
    "lossy jpeg": lambda f: packed(f, uid.JPEGBaseline8Bit, encode_jpeg),
    "lossy colour jpeg": lambda f: packed(rgb(f), uid.JPEGBaseline8Bit, encode_jpeg, colours="YBR_FULL_422"),
}
FORMS = [*DATASETS, "one file a frame", "disc", "zipped disc"]


def save(ds, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    ds.save_as(path, enforce_file_format=True)
    return path


def save_form(form, frames, folder):
    if form in DATASETS:
        return save(DATASETS[form](frames), folder / "pullback.dcm")
    if form == "one file a frame":
        for number in range(len(frames)):
            ds = native(frames[number : number + 1], InstanceNumber=number + 1, SOPClassUID=uid.UltrasoundImageStorage)
            del ds.IVUSPullbackStartFrameNumber, ds.IVUSPullbackStopFrameNumber, ds.NumberOfFrames
            save(ds, folder / f"IM{number * 37 % 1009}")
        return folder
    disc = save_disc(frames, folder / "disc")
    if form == "disc":
        return disc
    with zipfile.ZipFile(folder / "disc.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in disc.rglob("*"):
            archive.write(path, path.relative_to(folder))
    return folder / "disc.zip"


def save_disc(frames, disc):
    """A pullback among an index, stills, an angiogram, OCT and a viewer."""
    few = frames[:3]
    save(native(frames), disc / "DATA" / "FILE0000")
    save(native(few, SOPClassUID=uid.MediaStorageDirectoryStorage), disc / "DICOMDIR")
    save(native(few, Modality="XA", SOPClassUID=uid.XRayAngiographicImageStorage), disc / "DATA" / "FILE0001")
    save(native(few, Modality="IVOCT", SOPClassUID="1.2.840.10008.5.1.4.1.1.14.1"), disc / "DATA" / "FILE0002")
    (disc / "viewer").mkdir()
    (disc / "viewer" / "view.exe").write_bytes(b"MZ")
    for k in range(6):
        save(native(frames[k : k + 1], SOPClassUID=uid.UltrasoundImageStorage), disc / "DATA" / f"FILE001{k}")
        cv2.imwrite(disc / "viewer" / f"icon{k}.png", frames[k, :16, :16])
    return disc
