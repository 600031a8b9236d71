"""Words and rules that need no database and no graph."""
