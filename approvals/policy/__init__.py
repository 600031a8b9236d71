"""Rules: what they say, how they are written down, and what they make of a call."""
