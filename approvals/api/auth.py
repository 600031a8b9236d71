"""Tokens, and the rate at which each holder may call."""

import time

from django.core.cache.backends.locmem import LocMemCache
from django.http import HttpRequest
from ninja.security import HttpBearer

from approvals.accounts.actors import Actor, refuse_auditor, token_digest, valid_token
from approvals.accounts.tokens import note_use
from approvals.conf import conf
from approvals.domain.errors import RateLimited
from approvals.domain.states import Channel

request_counts = LocMemCache("sayso-requests", {})
"""Each process counts for itself."""


class ApiRequest(HttpRequest):
    auth: Actor


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        actor = self.actor_for(token)
        if request.method not in ("GET", "HEAD"):
            refuse_auditor(actor)
        return actor

    def actor_for(self, token: str) -> Actor:
        found = valid_token(token.strip())
        starts = None if found.starts is None else tuple(found.starts)
        actor = Actor(Channel.API, found.user, found.agent, starts, found.requester)
        # Ninja's throttles keep a timestamp per request, which is slow at this rate.
        minute, second = divmod(int(time.time()), 60)
        key = f"rate:{token_digest(str(actor))}:{minute}"
        request_counts.add(key, 0, timeout=120)
        if request_counts.incr(key) > (limit := conf.MAX_REQUESTS_PER_MINUTE):
            raise RateLimited(f"The limit is {limit} requests a minute.", retry_after=60 - second)
        note_use(found)
        return actor
