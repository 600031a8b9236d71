"""A person's own settings."""

from django.conf import settings
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from approvals.queries.actors import Actor
from approvals.services import accounts
from approvals.web.forms.settings import PreferencesForm
from approvals.web.pages import page
from approvals.web.readers import preferences_of


@require_http_methods(["GET", "HEAD", "POST"])
@page
def preferences(request: HttpRequest, actor: Actor) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    form = PreferencesForm(data, initial=model_to_dict(preferences_of(request.user)))
    if form.is_valid() and actor.user:
        accounts.save_preferences(user=actor.user, **form.cleaned_data)
        return redirect(f"{reverse('approvals:preferences')}?saved=1")
    context = {"form": form, "sends_mail": bool(settings.EMAIL_HOST)}
    return render(
        request, "approvals/preferences.html", context, status=422 if form.errors else 200
    )
