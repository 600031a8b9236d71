"""What the routes read from a request, beside its body."""

from dataclasses import dataclass, field
from typing import Self, TypeVar

from django.http import HttpRequest
from django.urls import reverse
from ninja.security import APIKeyHeader
from pydantic import BaseModel, ValidationError

from approvals.accounts.actors import Actor
from approvals.api.auth import ApiRequest, TokenAuth
from approvals.domain.errors import Invalid, Problem
from approvals.notifications.links import absolute_url

Query = TypeVar("Query", bound=BaseModel)

_NO = ("", "0", "false", "False")


class BearerAuth(TokenAuth):
    """Clients search with POST, so here it is each change that refuses an auditor."""

    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        actor = self.actor_for(token)
        vars(request)["sayso_token"] = token.strip()
        return actor


class KeyAuth(APIKeyHeader):
    param_name = "x-api-key"

    def authenticate(self, request: HttpRequest, key: str | None) -> Actor | None:
        return BearerAuth().authenticate(request, key) if key else None


def query_of(request: HttpRequest, shape: type[Query]) -> Query:
    """Ninja would drop a parameter that it does not know."""
    given = {name: each[0] if len(each) == 1 else each for name, each in request.GET.lists()}
    fields = shape.model_fields
    said = {k: v for k, v in given.items() if v != "" and (k in fields or v not in _NO)}
    return validated(shape, said)


def validated(shape: type[Query], said: object) -> Query:
    try:
        return shape.model_validate(said)
    except ValidationError as error:
        raise Invalid(Problem(each["loc"], f"{each['msg']}.") for each in error.errors()) from None


@dataclass(frozen=True)
class Client:
    """Whoever is being answered. A stream keeps it once the request is over."""

    actor: Actor
    token: str = field(repr=False)
    home: str
    is_a_page: bool

    @classmethod
    def of(cls, request: ApiRequest) -> Self:
        home = request.build_absolute_uri(absolute_url(reverse("approvals:inbox")))
        is_a_page = "Origin" in request.headers or "Sec-Fetch-Site" in request.headers
        return cls(request.auth, vars(request)["sayso_token"], home, is_a_page)

    def link(self, path: str) -> str:
        return self.home + path.removeprefix(reverse("approvals:inbox"))
