"""Error pages."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

_HEADINGS = {403: "You can't do that", 404: "Not found", 409: "Things have moved on"}


def page(request: HttpRequest, status: int, message: str) -> HttpResponse:
    context = {"heading": _HEADINGS.get(status, "That didn't work"), "message": message}
    return render(request, "approvals/error.html", context, status=status)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return page(
        request, 403, "This form has expired, so nothing was done. Reload it and try again."
    )


def server_error(request: HttpRequest) -> HttpResponse:
    # Rendered without the request, whose session and user need the database.
    context = {
        "heading": "Something went wrong",
        "message": "Try again in a moment. If it goes on, the server's log has the cause.",
    }
    return HttpResponse(render_to_string("approvals/error.html", context), status=500)
