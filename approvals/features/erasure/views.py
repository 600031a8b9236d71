"""The admin's page for forgetting a customer. The text is posted, to keep it out of logs."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from approvals.accounts.actors import Actor
from approvals.domain.errors import Invalid
from approvals.features.erasure.change import Erase
from approvals.features.erasure.listing import left_alone, lines_for
from approvals.reviews import changes
from approvals.web.forms.plain import PlainForm
from approvals.web.pages import admin_page
from sayso_client.shared.values import jsonable


class ErasureForm(PlainForm):
    text = forms.CharField(
        label=_("Name, address or number"),
        help_text=_(
            "Letter case and accents do not matter. Erase each way of naming them in turn."
        ),
    )


@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_post_parameters("text")
@admin_page
def erase(request: HttpRequest, actor: Actor) -> HttpResponse:
    # Half of a surrogate pair can be neither searched for nor shown. Records hold it escaped too.
    posted = {"text": jsonable(request.POST.get("text", ""))}
    form = ErasureForm(posted if request.method == "POST" else None)
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        try:
            change = Erase(text=form.cleaned_data["text"])
            found = change.found
            if "erase" in request.POST:
                if waiting := changes.submit(actor=actor, change=change):
                    return redirect(waiting)
                context |= {"form": ErasureForm(), "event": change.event}
            context |= {"searched": True, "counts": found.counts()}
            context |= {"lines": lines_for(found.topics), "left_alone": left_alone(found)}
        except Invalid as invalid:
            form.show_problems(invalid)
    return render(request, "approvals/erase.html", context, status=422 if form.errors else 200)
