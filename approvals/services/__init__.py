"""Every write: one function per state change.

Each opens a transaction, locks the run, checks the actor and the state, and writes the change
with its audit event and its job. Locking the run first, always, rules out deadlocks.
"""
