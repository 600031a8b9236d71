"""Errors as RFC 9457 problem details."""

import logging
from http import HTTPStatus

from django.core.exceptions import RequestDataTooBig
from django.core.signals import got_request_exception
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from ninja.errors import HttpError, ValidationError

from approvals.api import limits
from approvals.domain.errors import Invalid, NotNow, Problem, Refusal

logger = logging.getLogger(__name__)


def problem(status: int, detail: str, **extra: object) -> HttpResponse:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    headers = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else {}
    return JsonResponse(
        {**body, "detail": detail, **extra},
        status=status,
        content_type="application/problem+json",
        headers=headers,
    )


def on_refusal(request: HttpRequest, error: Refusal) -> HttpResponse:
    if isinstance(error, Invalid):
        errors = [{"field": each.field, "message": each.message} for each in error.problems]
        return problem(error.status, str(error), errors=errors)
    response = problem(error.status, str(error))
    if isinstance(error, NotNow):
        response["Retry-After"] = error.retry_after
    return response


def on_validation_error(request: HttpRequest, error: ValidationError) -> HttpResponse:
    def path(location: tuple[str | int, ...]) -> tuple[str | int, ...]:
        # Ninja puts the source first, and for a body the view's parameter name after it.
        return location[2 if location[0] == "body" else 1 :] or ("body",)

    problems = (Problem(path(each["loc"]), f"{each['msg']}.") for each in error.errors)
    return on_refusal(request, Invalid(problems))


def on_http_error(request: HttpRequest, error: HttpError) -> HttpResponse:
    if error.status_code == HTTPStatus.UNAUTHORIZED:
        return problem(error.status_code, "Send a token as `Authorization: Bearer TOKEN`.")
    if isinstance(error.__cause__, RequestDataTooBig):
        return too_large()
    if isinstance(error.__cause__, ValueError):
        return on_refusal(request, Invalid.field("body", str(error.__cause__)))
    return problem(error.status_code, str(error))


def on_database_error(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.error("The database refused a request.", exc_info=error)
    response = problem(503, "The database cannot be used just now. Send the request again.")
    response["Retry-After"] = 5
    return response


def on_error(request: HttpRequest, error: Exception) -> HttpResponse:
    if isinstance(error, RequestDataTooBig):
        return too_large()
    got_request_exception.send(sender=None, request=request)
    logger.error("A request to the API failed.", exc_info=error)
    return problem(500, "Something went wrong in Sayso. The server's log has the cause.")


def too_large() -> HttpResponse:
    return problem(413, limits.too_large())


@csrf_exempt
def not_found(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return problem(404, "There is nothing at this address.")
