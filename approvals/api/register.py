"""The register, for admins and auditors."""

from ninja import Query, Router

from approvals.api.auth import ApiRequest
from approvals.api.bodies import Paging, RegisterSearch
from approvals.api.resources import Listing, RegisterEntry
from approvals.queries import register
from approvals.queries.paging import paginate

router = Router(tags=["register"], by_alias=True)


@router.get("/register", response=Listing[RegisterEntry])
def read_register(
    request: ApiRequest, paging: Query[Paging], search: Query[RegisterSearch]
) -> Listing[RegisterEntry]:
    """One item for each action, whoever settled it, and each answered question. Oldest first."""
    rows = register.actions(request.auth, register.Selection(**search.model_dump()))
    page = paginate(register.with_entries(rows), cursor=paging.cursor, limit=paging.limit)
    items = [RegisterEntry.of(register.Entry(each)) for each in page.items]
    return Listing[RegisterEntry](items=items, next=page.next)
