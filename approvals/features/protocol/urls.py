"""The protocol's routes, and those of LangGraph's server that Sayso refuses."""

import re
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import include, path, re_path
from ninja import NinjaAPI

from approvals.api import problems
from approvals.api.root import StrictParser, handle_errors
from approvals.features.protocol import assistants, commands, runs, threads
from approvals.features.protocol.bodies import unsupported
from approvals.features.protocol.converters import THREAD_ID
from approvals.features.protocol.requests import BearerAuth, KeyAuth
from sayso_client.shared.values import JsonObject

_UNSUPPORTED = {
    rf"\w+ (threads/{THREAD_ID}/)?runs/crons.*": "crons",
    r"\w+ store/.*": "the store's routes",
    rf"POST threads/{THREAD_ID}/copy": "copying a thread",
    rf"PATCH threads/{THREAD_ID}(/state)?": "updating a thread",
    r"DELETE threads/.*|POST threads/prune": "deleting threads or runs",
    r"POST (threads|assistants)/count": "count",
    r"POST runs/(batch|cancel)": "a batch of runs, to create or to cancel",
    r"GET assistants/[^/]+/subgraphs.*": "listing subgraphs",
    r"(PATCH|DELETE) assistants/.*|POST assistants(/[^/]+/(versions|latest))?": (
        "making, changing or versioning assistants. Each agent is one"
    ),
}

api = NinjaAPI(
    urls_namespace="approvals-langgraph",
    auth=[BearerAuth(), KeyAuth()],
    parser=StrictParser(),
    openapi_url=None,
)
handle_errors(api)
for module in (assistants, threads, runs, commands):
    api.add_router("", module.router)


@api.get("/info")
def info(request: HttpRequest) -> JsonObject:
    return {
        "version": version("sayso"),
        "langgraph_py_version": version("langgraph"),
        "flags": {"assistants": True, "crons": False, "langsmith": False},
        "metadata": {"server": "sayso"},
    }


def _or_refusing(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        asked = f"{request.method} {request.path_info.partition('/langgraph/')[2]}"
        for pattern, what in _UNSUPPORTED.items():
            if re.fullmatch(pattern, asked):
                return problems.on_refusal(request, unsupported(what))
        return view(request, **kwargs)

    return wrapper


_routes: list[Any] = [*api.urls[0], re_path("", problems.not_found)]

for each in _routes:
    each.callback = transaction.non_atomic_requests(login_not_required(_or_refusing(each.callback)))

mount = path("langgraph/", include((_routes, "approvals-langgraph")))
