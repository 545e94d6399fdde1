"""Finding the pullbacks among a user's files. Whatever may be a damaged one is kept, to fail in plain sight."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydicom import uid

from ..vessel.errors import PullbackError
from .dicom_stream import has_preamble, open_dicom
from .frame_folder import PICTURE_SUFFIXES, frame_files
from .input_files import InputFile, archive_members
from .sheets import TABLE_SUFFIXES
from .sources import Source
from .study_folder import STUDY_FILE

_FEWEST_FRAMES = 5
_FEWEST_BESIDE_CINES = 100  # A console saves its bookmarked stills beside the pullback, in one series.
_STILL, _PICTURE, _OTHER = "a still picture", "a picture that is not one of a folder of frames", "not a DICOM file"


@dataclass(frozen=True)
class Skipped:
    path: Path
    why: str


@dataclass(frozen=True)
class _Single:
    """A DICOM file of one frame."""

    file: InputFile
    exam: str
    series: str
    alike: tuple[str, ...]


type Found = Source | Skipped


class Finder:
    """Looks at each file once, however many inputs and manifest rows lead to it."""

    def __init__(self) -> None:
        self._classify, self._archive, self._beside = cache(_classify), cache(self._unpack), cache(self._siblings)

    def at(self, path: Path) -> list[Found]:
        """What is at or under an absolute path, which may lead into a zip archive."""
        if path.is_dir():
            return list(_without_bookmarks(list(self._tree(path))))
        if not path.exists():
            archive = next((each for each in path.parents if _is_archive(each) and each.is_file()), None)
            return [each for each in self._archive(archive) if each.path.is_relative_to(path)] if archive else []
        found = list(self._folder(path.parent, [InputFile(path)], on_disc=True))
        if found and isinstance(found[0], Skipped) and found[0].why in (_STILL, _PICTURE):
            # One frame stands for the pullback that it belongs to.
            return [self._beside(path.parent).get(path, found[0])]
        return found

    def _siblings(self, folder: Path) -> dict[Path, Source]:
        found = self._folder(folder, [InputFile(path) for path in sorted(folder.iterdir())], on_disc=False)
        return {file.path: each for each in found if isinstance(each, Source) for file in each.files}

    def _tree(self, root: Path) -> Iterator[Found]:
        seen, discs, unreadable = set(), [], []
        for folder, subfolders, names in root.walk(follow_symlinks=True, on_error=unreadable.append):
            real = folder.resolve()
            if (STUDY_FILE in names and "entered" in subfolders) or real in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = sorted(filter(_visible, subfolders))
            if "DICOMDIR" in map(str.upper, names):
                discs.append(folder)
            files = [InputFile(real / name) for name in sorted(filter(_visible, names))]
            on_disc = any(map(folder.is_relative_to, discs))
            yield from self._folder(real, files, on_disc=on_disc, named=folder == root and not subfolders)
        for error in unreadable:
            yield Source(Path(error.filename), fault=f"the folder cannot be read: {error.strerror}")

    def _unpack(self, path: Path) -> list[Found]:
        try:
            members = archive_members(path)
        except PullbackError as error:
            return [Source(path, (InputFile(path),), fault=str(error))]
        folders = defaultdict(list)
        for file in sorted(members, key=lambda file: file.member):
            if all(map(_visible, file.path.relative_to(path).parts)):
                folders[file.path.parent].append(file)
        on_disc = any(file.path.name.upper() == "DICOMDIR" for file in members)
        found = [each for folder, files in folders.items() for each in self._folder(folder, files, on_disc=on_disc)]
        return list(_without_bookmarks(found))

    def _folder(self, folder: Path, files: list[InputFile], *, on_disc: bool, named: bool = False) -> Iterator[Found]:
        """One folder's files. Pictures on a disc belong to its viewer; a folder `named` alone may have few."""
        frames = [] if on_disc else frame_files(files)
        if len(frames) < (2 if named and len(frames) * 2 > len(files) else _FEWEST_FRAMES):
            frames = []
        found: list[Found | _Single] = [Source(folder, tuple(frames), "pictures")] if frames else []
        taken = set(frames)
        for file in (file for file in files if file not in taken):
            if _is_archive(file.path) and not file.member and file.disk.is_file():
                found += self._archive(file.disk.resolve())
            else:
                found.append(self._classify(file))
        if frames:  # Contour files and notes often lie beside the frames.
            found = [each for each in found if not (isinstance(each, Skipped) and each.why == _OTHER)]
        yield from (each for each in found if not isinstance(each, _Single))
        singles = [each for each in found if isinstance(each, _Single)]
        yield from _series(folder, singles, alone=not any(isinstance(each, Source) for each in found))


def _series(folder: Path, singles: Iterable[_Single], *, alone: bool) -> Iterator[Found]:
    by_series, groups = defaultdict(list), defaultdict(list)
    for single in singles:
        by_series[single.series].append(single)
    for series, members in by_series.items():
        # Some viewers give each frame a series of its own.
        for single in members:
            groups[series if len(members) > 1 else "", single.alike].append(single)
    fewest = _FEWEST_FRAMES if alone else _FEWEST_BESIDE_CINES
    whole_folder = alone and sum(len(group) >= fewest for group in groups.values()) == 1
    for group in groups.values():
        files = tuple(single.file for single in group)
        if len(group) >= fewest:
            yield Source(folder if whole_folder else files[0].path, files, "series", exam=group[0].exam)
        else:
            yield from (Skipped(file.path, _STILL) for file in files)


def _without_bookmarks(found: list[Found]) -> Iterator[Found]:
    """A short series from an examination that also has a cine is its stills, in whichever folder they lie."""
    filmed = {each.exam for each in found if isinstance(each, Source) and each.kind == "dicom"} - {""}
    for each in found:
        if (
            isinstance(each, Source)
            and each.kind == "series"
            and each.exam in filmed
            and len(each.files) < _FEWEST_BESIDE_CINES
        ):
            yield from (Skipped(file.path, _STILL) for file in each.files)
        else:
            yield each


def _classify(file: InputFile) -> Found | _Single:
    suffix = file.path.suffix.lower()
    source = Source(file.path if file.member else file.disk.resolve(), (file,))
    try:
        if not file.disk.is_file():
            return Skipped(file.path, "not a regular file")
        if not has_preamble(file):
            return source if suffix in (".dcm", ".dicom") else Skipped(file.path, _not_dicom(suffix))
        with open_dicom(file) as (ds, _):
            kind = uid.UID(ds.file_meta.get("MediaStorageSOPClassUID") or "")
            if kind == uid.MediaStorageDirectoryStorage:
                return Skipped(file.path, "a disc's index")
            modality = str(ds.get("Modality") or "").upper()
            ultrasound = modality in ("IVUS", "US") or (modality in ("", "OT") and "Image" in kind.name)
            # A modality that is not a word of the standard's is damage, as is one that its class contradicts.
            if not ultrasound and re.fullmatch("[A-Z]{2,12}", modality) and "Ultrasound" not in kind.name:
                return Skipped(file.path, f"not ultrasound: its modality is {modality}")
            exam = str(ds.get("StudyInstanceUID") or "")
            count = ds.get("NumberOfFrames")
            if "Rows" in ds and (int(count) == 1 if count else "Multi-frame" not in kind.name):
                alike = tuple(str(ds.get(name)) for name in ("Rows", "Columns", "PatientID", "PatientName"))
                return _Single(file, exam, str(ds.get("SeriesInstanceUID")), alike)
    except Exception:  # pydicom fails in many ways on a damaged header; ingestion reports it.
        return source
    return replace(source, exam=exam)


def _not_dicom(suffix: str) -> str:
    if suffix in PICTURE_SUFFIXES:
        return _PICTURE
    if suffix in TABLE_SUFFIXES - {".txt"}:
        return "a table; to use it as a manifest, give it as an INPUT"
    return (
        "an archive that is not opened; unpack it"
        if suffix in (".zip", ".7z", ".rar", ".tar", ".gz", ".iso")
        else _OTHER
    )


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"
