"""The state machine: reviews, and the runs, decisions, effects and rules around them.

Each is `@write_transaction()`: it reads its rows afresh, checks the actor and the
state, and writes the change with its audit event and its job.
"""
