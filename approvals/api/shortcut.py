"""Taking API calls past the middleware that only pages need."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

View = Callable[[HttpRequest], HttpResponse]


def straight_to_the_api(get_response: View) -> View:
    """The API has no session, cookie or page, and so no use for what comes after this."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith("/api/") or request.path_info.endswith("/docs"):
            return get_response(request)
        match = resolve(request.path_info)
        response: HttpResponse = match.func(request, **match.kwargs)
        return response

    return middleware
