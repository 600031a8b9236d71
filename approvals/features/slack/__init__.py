"""Deciding in Slack. See docs/slack.md. Its SDK is an extra, and is imported when first used."""
