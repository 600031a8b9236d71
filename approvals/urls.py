"""The routes of Sayso as a server of its own."""

from allauth.account import views as account
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import include, path

from approvals.api.problems import problem
from approvals.api.root import api
from approvals.web import errors

API = "api/v1/"


def healthz(request: HttpRequest) -> HttpResponse:
    """The server answers only once its agents are loaded, so this need check only the database."""
    connection.ensure_connection()
    return JsonResponse({"status": "ok"})


def handler404(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith(f"/{API}"):
        return problem(404, "There is nothing at this address.")
    return errors.page(request, 404, "There is no such page, or you may not see it.")


def handler500(request: HttpRequest) -> HttpResponse:
    if request.path.startswith(f"/{API}"):
        return problem(500, "Something went wrong in Sayso. The server's log has the cause.")
    return errors.server_error(request)


urlpatterns = [
    path("", include("approvals.web.urls")),
    path(API, api.urls),
    path("accounts/login/", account.login, name="account_login"),
    path("accounts/logout/", account.logout, name="account_logout"),
    path("healthz", healthz),
]
