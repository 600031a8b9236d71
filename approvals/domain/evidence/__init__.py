"""Where each value of an action came from, worked out with plain code and no model."""
