"""A person's own settings."""

from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from approvals.accounts.actors import Actor
from approvals.accounts.people import email_of
from approvals.accounts.preferences import save_preferences
from approvals.conf import conf
from approvals.web.forms.settings import PreferencesForm
from approvals.web.locale import preferences_of
from approvals.web.pages import page, personal


@require_http_methods(["GET", "HEAD", "POST"])
@page
@personal
def preferences(request: HttpRequest, actor: Actor) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    form = PreferencesForm(data, initial=model_to_dict(preferences_of(request.user)))
    if form.is_valid():
        save_preferences(actor=actor, **form.cleaned_data)
        return redirect(f"{reverse('approvals:preferences')}?saved=1")
    context = {
        "form": form,
        "sends_mail": conf.sends_mail,
        "has_slack": bool(conf.SLACK_BOT_TOKEN),
        "email": actor.user and email_of(actor.user),
    }
    return render(
        request, "approvals/preferences.html", context, status=422 if form.errors else 200
    )
