"""What the client raises, and what a step raises to it."""


class SaysoError(Exception):
    """The server refused a request, or could not be reached for too long."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotDone(Exception):
    """Raise this from an irreversible step to say that it certainly did nothing.

    Any other error leaves the outcome unknown, and a person is asked what happened.
    """


class NotApproved(Exception):
    """The action must not be carried out."""

    def __init__(self, review_id: str, reason: str) -> None:
        super().__init__(review_id, reason)
        self.review_id, self.reason = review_id, reason

    def __str__(self) -> str:
        return f"{type(self).__name__}. {self.reason}".strip()


class Rejected(NotApproved):
    """By a person, or by a rule."""


class SentBack(Rejected):
    """A reviewer asks a question, or for a change. Ask again with `revises=` its `review_id`."""


class Expired(NotApproved):
    """Nobody decided in time."""


class Withdrawn(NotApproved):
    """By the agent, or by an admin."""
