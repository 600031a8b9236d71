"""Runs that go on from another's checkpoint."""
