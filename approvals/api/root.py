"""The API as a whole."""

from typing import Any

from django.db import OperationalError
from django.http import HttpRequest
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser

from approvals.api import agents, effects, problems, reviews, runs
from approvals.api.auth import TokenAuth
from approvals.domain import values
from approvals.domain.errors import Refusal


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return values.loads(request.body)


# No docs page: Ninja's loads its scripts from a CDN.
api = NinjaAPI(
    title="Sayso",
    version="1",
    urls_namespace="approvals-api",
    auth=TokenAuth(),
    parser=StrictParser(),
    docs_url=None,
)
api.exception_handler(Refusal)(problems.on_refusal)
api.exception_handler(ValidationError)(problems.on_validation_error)
api.exception_handler(OperationalError)(problems.on_database_error)
api.exception_handler(HttpError)(problems.on_http_error)

for module in (agents, runs, reviews, effects):
    api.add_router("", module.router)
