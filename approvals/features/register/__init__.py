"""Every action with who approved it, its exports, and the exceptions among them."""
