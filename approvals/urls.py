"""Include these under any prefix. The APIs are at `api/v1/` and `langgraph/` below it."""

from django.urls import include, path

from approvals.api import probes
from approvals.api import urls as api
from approvals.registry import offered
from approvals.web import urls as pages

urlpatterns = [
    path("api/v1/", include((api.urlpatterns, "approvals-api"))),
    *offered("urls", "mount"),
    path("", include((probes.urlpatterns, "approvals-probes"))),
    path("", include((pages.urlpatterns, "approvals"))),
]
