"""Suggesting which calls no longer need a person, and checking that. See docs/autonomy.md."""
