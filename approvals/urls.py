"""The routes of Sayso as a server of its own."""

from allauth.account import views as account
from allauth.socialaccount import views as social
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, URLResolver, include, path, re_path
from django.utils.translation import gettext as _

from approvals.api.problems import problem
from approvals.api.root import api
from approvals.web import errors

API = "api/v1/"


def handler403(request: HttpRequest, exception: Exception) -> HttpResponse:
    return errors.page(request, 403, _("This is not open to your account."))


def handler404(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith(f"/{API}"):
        return problem(404, "There is nothing at this address.")
    return errors.page(request, 404, _("There is no such page, or you may not see it."))


def handler500(request: HttpRequest) -> HttpResponse:
    if request.path.startswith(f"/{API}"):
        return problem(500, "Something went wrong in Sayso. The server's log has the cause.")
    return errors.server_error(request)


def no_password(request: HttpRequest) -> HttpResponse:
    return errors.page(request, 403, _("This account has no password. An admin can give it one."))


# Only these of allauth's pages: there is no sign-up, and people cannot change their own address.
accounts: list[URLPattern | URLResolver] = [
    path("login/", account.login, name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("reauthenticate/", account.reauthenticate, name="account_reauthenticate"),
    path("password/change/", account.password_change, name="account_change_password"),
    path("password/set/", no_password, name="account_set_password"),
    path("2fa/", include("allauth.mfa.urls")),
]
if settings.EMAIL_HOST:
    resetting = [
        path("", account.password_reset, name="account_reset_password"),
        path("done/", account.password_reset_done, name="account_reset_password_done"),
        path(
            "key/done/",
            account.password_reset_from_key_done,
            name="account_reset_password_from_key_done",
        ),
        re_path(
            r"^key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$",
            account.password_reset_from_key,
            name="account_reset_password_from_key",
        ),
    ]
    accounts.append(path("password/reset/", include(resetting)))
if settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]:
    accounts += [
        path("", include("allauth.socialaccount.providers.openid_connect.urls")),
        path("cancelled/", social.login_cancelled, name="socialaccount_login_cancelled"),
    ]

urlpatterns = [
    path(API, api.urls),
    path("", include("approvals.web.urls")),
    path("accounts/", include(accounts)),
]
