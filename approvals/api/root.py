"""The API as a whole."""

from typing import Any

from csp.decorators import csp_update
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest
from ninja import Swagger
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser

from approvals.api import agents, effects, problems, reviews, runs
from approvals.api.auth import TokenAuth
from approvals.api.describing import DescribedApi
from approvals.domain import values
from approvals.domain.errors import Refusal


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return values.loads(request.body)


api = DescribedApi(
    title="Sayso",
    version="1",
    urls_namespace="approvals-api",
    auth=TokenAuth(),
    parser=StrictParser(),
    docs=Swagger(settings={"validatorUrl": None}),
    docs_decorator=csp_update({"style-src": ["'unsafe-inline'"]}),
)
api.exception_handler(Refusal)(problems.on_refusal)
api.exception_handler(ValidationError)(problems.on_validation_error)
api.exception_handler(OperationalError)(problems.on_database_error)
api.exception_handler(InterfaceError)(problems.on_database_error)
api.exception_handler(HttpError)(problems.on_http_error)

for module in (agents, runs, reviews, effects):
    api.add_router("", module.router)
