"""Agents, and the steps that they are known to have."""
