"""Sayso: a person between an AI agent and anything irreversible."""
