"""The state machine: reviews, and the runs, decisions, effects and rules around them.

A service is one `write_transaction()`: it reads its rows afresh, checks the actor and the
state, and writes the change with its audit event and its job.
"""
