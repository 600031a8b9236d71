"""Copying a SQLite installation into PostgreSQL."""
