"""What Sayso's own pages get, and no other page of the project that it is installed in."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import BadRequest, PermissionDenied, SuspiciousOperation
from django.core.signals import got_request_exception
from django.http import Http404, HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.templatetags.static import static
from django.utils.log import log_response

from approvals.web import errors

View = Callable[..., HttpResponse]


def content_security_policy(*, inline_styles: bool = False) -> str:
    files = urlsplit(static("approvals/sayso.css"))
    own = f"'self' {files.scheme}{'://' * bool(files.scheme)}{files.netloc}".strip()
    directives = {
        "default-src": "'none'",
        "script-src": own,
        "style-src": f"{own} 'unsafe-inline'" if inline_styles else own,
        "img-src": f"{own} data:",
        "frame-src": "'self'",
        "connect-src": "'self'",
        "form-action": "'self'",
        "base-uri": "'none'",
        "frame-ancestors": "'none'",
    }
    return "; ".join(f"{name} {sources}" for name, sources in directives.items())


def csp_middleware(view: View, **options: bool) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        response = view(request, **kwargs)
        if "Content-Security-Policy" not in response:
            response["Content-Security-Policy"] = content_security_policy(**options)
        return response

    return wrapper


def error_middleware(view: View) -> View:
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            return view(request, **kwargs)
        except Http404:
            return errors.not_found(request)
        except PermissionDenied:
            return errors.forbidden(request)
        except (BadRequest, MultiPartParserError, SuspiciousOperation):
            raise
        except Exception as error:
            if settings.DEBUG or settings.DEBUG_PROPAGATE_EXCEPTIONS:
                raise
            # As Django would, so that the project's error reporting hears of it.
            got_request_exception.send(sender=None, request=request)
            response = errors.server_error(request)
            log_response(
                "Internal Server Error: %s",
                request.path,
                response=response,
                request=request,
                exception=error,
            )
            return response

    return wrapper
