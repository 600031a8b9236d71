"""Sayso as a server of its own: a small Django project around the `approvals` app."""
