"""Error pages."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

_HEADINGS = {403: _("You can't do that"), 404: _("Not found"), 409: _("Things have moved on")}


def page(request: HttpRequest, status: int, message: str) -> HttpResponse:
    context = {"heading": _HEADINGS.get(status, _("That didn't work")), "message": message}
    return render(request, "approvals/error.html", context, status=status)


def not_found(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return page(request, 404, gettext("There is no such page, or you may not see it."))


def forbidden(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return page(request, 403, gettext("This is not open to your account."))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return page(
        request,
        403,
        gettext("This form has expired, so nothing was done. Reload it and try again."),
    )


def server_error(request: HttpRequest) -> HttpResponse:
    # Rendered without the request, whose session and user need the database.
    context = {
        "heading": _("Something went wrong"),
        "message": _("Try again in a moment. If it goes on, the server's log has the cause."),
    }
    return HttpResponse(render_to_string("approvals/error.html", context), status=500)
