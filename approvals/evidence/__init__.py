"""The warnings, duplicates and files that stand beside a request."""
