"""Simulated IVUS with known borders: the source of the starter model, the demo and the tests."""
