"""People, their groups, their tokens and how they like to read."""
