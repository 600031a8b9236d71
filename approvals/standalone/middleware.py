"""The middleware of Sayso as a server of its own."""

from django.http import HttpRequest, HttpResponse

from approvals.accounts.sessions import sign_out_if_ended
from approvals.api.probes import PROBES
from approvals.web.locale import locale_middleware
from approvals.web.middleware import View, csp_middleware


def probe_middleware(get_response: View) -> View:
    """The first middleware, since probes come over plain HTTP and by any address of the machine."""
    return lambda request: PROBES.get(request.path_info, get_response)(request)


def page_middleware(get_response: View) -> View:
    """Give the sign-in pages, and the error pages, what Sayso's own pages have."""
    as_a_page = csp_middleware(locale_middleware(get_response))

    def middleware(request: HttpRequest) -> HttpResponse:
        is_for_programs = request.path_info.startswith(("/api/", "/langgraph/"))
        if is_for_programs:
            return get_response(request)
        sign_out_if_ended(request)
        return as_a_page(request)

    return middleware
