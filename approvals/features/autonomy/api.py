from typing import Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from approvals.accounts.actors import require_admin
from approvals.api.auth import ApiRequest
from approvals.api.resources import Listing
from approvals.features.autonomy.suggestions import DEFAULT_ERROR, find

router = Router(tags=["rules"])


class Wanted(BaseModel):
    agent: str = Field("", max_length=200, pattern=r"^[^\x00]*$")
    max_error: float = Field(DEFAULT_ERROR, ge=0.001, le=0.5)
    cursor: str = Field("0", pattern=r"^[0-9]{1,9}$")


class Suggestion(BaseModel):
    rule: dict[str, Any] = Field(description="As in the rule file.")
    decisions: int
    disagreements: int
    error_bound: float = Field(description="With 95% confidence.")
    spared: int = Field(description="How many of the step's reviews it would have spared.")
    by_token: int = Field(description="How many of the decisions were made with a token.")


@router.get("/suggestions", response=Listing[Suggestion])
def list_suggestions(request: ApiRequest, wanted: Query[Wanted]) -> Listing[Suggestion]:
    """The `allow` rules that people's decisions support. A page may be empty, and not the last."""
    require_admin(request.auth)
    findings, start = find(wanted.agent, wanted.max_error, start=int(wanted.cursor))
    items = [
        Suggestion(
            rule=each.rule.written(),
            decisions=len(each.covered),
            disagreements=each.disagreements,
            error_bound=each.error_bound,
            spared=each.spared,
            by_token=each.by_token,
        )
        for finding in findings
        for each in finding.suggestions
    ]
    return Listing[Suggestion](items=items, next=None if start is None else str(start))
