"""Transactions, locks, prepared queries, and publish and subscribe."""
