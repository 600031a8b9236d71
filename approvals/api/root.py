"""The API as a whole."""

from functools import partial
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest
from ninja import NinjaAPI, Swagger
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser

from approvals.api import agents, effects, limits, problems, reviews, runs
from approvals.api.auth import TokenAuth
from approvals.api.describing import DescribedApi
from approvals.domain.errors import Refusal
from approvals.registry import offered
from approvals.web.middleware import csp_middleware


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return limits.loads(request.body)


def handle_errors(api: NinjaAPI) -> None:
    api.exception_handler(Exception)(problems.on_error)
    api.exception_handler(Http404)(problems.not_found)
    api.exception_handler(Refusal)(problems.on_refusal)
    api.exception_handler(ValidationError)(problems.on_validation_error)
    api.exception_handler(OperationalError)(problems.on_database_error)
    api.exception_handler(InterfaceError)(problems.on_database_error)
    api.exception_handler(HttpError)(problems.on_http_error)


api = DescribedApi(
    title="Sayso",
    version="1",
    urls_namespace="approvals-api",
    auth=TokenAuth(),
    parser=StrictParser(),
    docs=Swagger(settings={"validatorUrl": None}),
    docs_decorator=partial(csp_middleware, inline_styles=True),
)
handle_errors(api)

for router in (
    agents.router,
    runs.router,
    reviews.router,
    effects.router,
    *offered("api", "router"),
):
    api.add_router("", router)
