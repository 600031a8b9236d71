"""The routes of Sayso as a server of its own."""

from allauth.account import views as account
from allauth.socialaccount import views as social
from django.conf import settings
from django.urls import URLPattern, URLResolver, include, path, re_path

from approvals.standalone import views
from approvals.web import errors

handler403, handler404, handler500 = errors.forbidden, errors.not_found, errors.server_error


# Only these of allauth's pages: there is no sign-up, and people cannot change their own address.
accounts: list[URLPattern | URLResolver] = [
    path("login/", account.login, name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("reauthenticate/", account.reauthenticate, name="account_reauthenticate"),
    path("password/change/", account.password_change, name="account_change_password"),
    path("password/set/", views.no_password, name="account_set_password"),
    path("2fa/remove/<int:pk>/", views.remove_second_factor, name="remove_second_factor"),
    path("again/", views.sign_in_again, name="sign_in_again"),
    path("2fa/authenticate/", views.SecondStep.as_view()),
    path("2fa/", views.second_factors),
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
    path("", include("approvals.urls")),
    path("accounts/", include(accounts)),
]
