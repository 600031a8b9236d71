"""The API's routes. They take a token, and so are outside the project's sign-in."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.urls import re_path

from approvals.api import problems
from approvals.api.root import api

urlpatterns: list[Any] = [*api.urls[0], re_path("", problems.not_found)]

for pattern in urlpatterns:
    pattern.callback = transaction.non_atomic_requests(login_not_required(pattern.callback))
