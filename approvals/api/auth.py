"""Tokens, and the rate at which each holder may call."""

import time

from django.conf import settings
from django.core.cache import caches
from django.http import HttpRequest
from ninja.security import HttpBearer

from approvals.domain.errors import RateLimited
from approvals.domain.states import Channel
from approvals.queries.actors import Actor, token_digest, valid_token
from approvals.services.tokens import note_use


class ApiRequest(HttpRequest):
    auth: Actor


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        found = valid_token(token.strip())
        actor = Actor(Channel.API, user=found.user, agent=found.agent)
        _count_request(actor)
        note_use(found)
        return actor


def _count_request(actor: Actor) -> None:
    # Ninja's throttles keep a timestamp per request, which is slow at this rate.
    minute, second = divmod(int(time.time()), 60)
    key = f"rate:{token_digest(str(actor))}:{minute}"
    cache = caches["local"]
    cache.add(key, 0, timeout=120)
    if cache.incr(key) > (limit := settings.SAYSO_MAX_REQUESTS_PER_MINUTE):
        raise RateLimited(f"The limit is {limit} requests a minute.", retry_after=60 - second)
