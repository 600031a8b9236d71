"""Every write: one function per state change.

Each is `@write_transaction()`: it reads its rows afresh, checks the actor and the
state, and writes the change with its audit event and its job.
"""
