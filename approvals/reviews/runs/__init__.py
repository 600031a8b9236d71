"""Runs of hosted agents, from their start to their end."""
