"""Encoders, networks, training, views, voting and the simulator. Runs on Python 3.12 too."""

import os

# The hub's client reports on its user by default, whenever timm fetches pretrained weights.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
