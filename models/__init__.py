"""Encoders, networks, training, views, voting and the simulator. Runs on Python 3.12 too."""
