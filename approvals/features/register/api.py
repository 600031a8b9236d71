"""The register, for admins and auditors."""

from ninja import Query, Router

from approvals.api.auth import ApiRequest
from approvals.api.bodies import Paging
from approvals.api.resources import Listing
from approvals.db.paging import paginate
from approvals.features.register import queries
from approvals.features.register.resources import RegisterEntry, RegisterSearch

router = Router(tags=["register"], by_alias=True)


@router.get("/register", response=Listing[RegisterEntry])
def read_register(
    request: ApiRequest, paging: Query[Paging], search: Query[RegisterSearch]
) -> Listing[RegisterEntry]:
    """One item for each action, whoever settled it, and each answered question. Oldest first."""
    rows = queries.actions(request.auth, queries.Selection(**search.model_dump()))
    page = paginate(queries.with_entries(rows), cursor=paging.cursor, limit=paging.limit)
    items = [RegisterEntry.of(each) for each in queries.entries_of(page.items)]
    return Listing[RegisterEntry](items=items, next=page.next)
