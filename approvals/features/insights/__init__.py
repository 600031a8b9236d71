"""Charts of the backlog, and of what people and rules decided."""
