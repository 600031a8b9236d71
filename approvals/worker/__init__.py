"""Delivering jobs."""
