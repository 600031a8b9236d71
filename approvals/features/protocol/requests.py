"""What the routes read from a request, beside its body."""

from collections.abc import Callable
from typing import TypeVar

from django.http import HttpRequest
from django.urls import reverse
from ninja.security import APIKeyHeader
from pydantic import BaseModel, ValidationError

from approvals.accounts.actors import Actor
from approvals.api.auth import TokenAuth
from approvals.domain.errors import Invalid, Problem
from approvals.notifications.links import absolute_url

Query = TypeVar("Query", bound=BaseModel)
Link = Callable[[str], str]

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


def token_of(request: HttpRequest) -> str:
    return str(vars(request)["sayso_token"])


def query_of(request: HttpRequest, shape: type[Query]) -> Query:
    """Ninja would drop a parameter that it does not know."""
    given = {name: each[0] if len(each) == 1 else each for name, each in request.GET.lists()}
    fields = shape.model_fields
    said = {k: v for k, v in given.items() if v != "" and (k in fields or v not in _NO)}
    try:
        return shape.model_validate(said)
    except ValidationError as error:
        raise Invalid(Problem(each["loc"], f"{each['msg']}.") for each in error.errors()) from None


def linker(request: HttpRequest) -> Link:
    """Give what makes a page's path a whole address, also once the request is over."""
    home = request.build_absolute_uri(absolute_url(reverse("approvals:inbox")))
    return lambda path: home + path.removeprefix(reverse("approvals:inbox"))
