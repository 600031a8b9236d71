"""Forms, most of them made from a JSON Schema."""
