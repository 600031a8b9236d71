"""Refusals. Pages, the API and commands each show these in their own way."""

from sayso_client.shared.problems import Invalid as Invalid
from sayso_client.shared.problems import Path as Path
from sayso_client.shared.problems import Problem as Problem
from sayso_client.shared.problems import Refusal as Refusal


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class Unconfirmed(Forbidden):
    """It would go through, once the person has proved who they are for exactly this."""

    def __init__(self, message: str, *, factor: str, subject: str) -> None:
        super().__init__(message)
        self.factor, self.subject = factor, subject


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class NotNow(Refusal):
    """The same request may succeed later."""

    def __init__(self, message: str, *, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RateLimited(NotNow):
    status = 429


class Paused(NotNow):
    status = 409
