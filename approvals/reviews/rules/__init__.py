"""The stored rules: changing them, and applying them to reviews."""
