"""Bytes on disk: the study folder, Zarr, DICOM, folders of frames and manifests."""
