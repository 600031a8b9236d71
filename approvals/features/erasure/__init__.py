"""Forgetting a customer: finding a text in all that is stored, and taking it out."""
