import pytest
from django.utils import timezone

from approvals.db import pubsub
from approvals.models import Delivery
from tests.support.loopback import Handler, LoopbackServer
from tests.support.waiting import eventually


class Receiver(Handler):
    def do_POST(self):
        self.server.received.append((dict(self.headers), self.body()))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()


@pytest.fixture
def receiver():
    """Takes POSTs, and answers with its `statuses` and then with 200."""
    with LoopbackServer(Receiver) as server:
        server.received, server.statuses, server.headers = [], [], {}
        yield server


@pytest.fixture
def hurry(host):
    """Runs the worker. Call it to make every message due, and wait until each has been tried."""
    host()

    def hurry():
        def is_quiet():
            queued = list(Delivery.objects.filter(status="queued"))
            is_sending = any(
                each.tried_at and len(each.log) == logs.get(each.pk, 0) for each in queued
            )
            return not (is_sending or any(each.due_at <= timezone.now() for each in queued))

        logs = {each.pk: len(each.log) for each in Delivery.objects.all()}
        Delivery.objects.update(due_at=timezone.now(), tried_at=None)
        pubsub.deliver({pubsub.DELIVERIES})
        eventually(is_quiet)

    return hurry
