"""Queueing and sending notices by email and chat, and webhooks."""
