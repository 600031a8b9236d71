"""Copying rows from SQLite into PostgreSQL."""
