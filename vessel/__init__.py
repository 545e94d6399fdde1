"""The types and arithmetic of IVUS. No torch, no files. Runs on Python 3.12 too."""
