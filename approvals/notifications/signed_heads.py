"""Signing the head of the audit chain, and sending it to where a copy is kept."""

from approvals.audit import heads, keys, verification
from approvals.db import locks
from approvals.db.transactions import write_transaction
from approvals.domain.states import Event
from approvals.notifications import webhooks
from sayso_client.shared.values import JsonObject


def sign_head() -> JsonObject | None:
    """Give the signed head, which is new only if there are new events. None if there are none."""
    keys.signing_key()
    chain = verification.verify_unsigned(keys.trusted_keys())
    with write_transaction():
        locks.lock("signed head")
        head = heads.stored_head()
        if chain.count > (head["number"] if head else 0):
            head = heads.save_head(chain.count, chain.head)
            webhooks.queue(Event.HEAD_SIGNED, None, head)
    if head:
        heads.save_copy(head)
    return head
