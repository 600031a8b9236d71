"""Sending what `services` has queued: notices by email and chat, and webhooks."""
