"""The admin's pages for users and groups."""

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from approvals.domain.errors import Invalid
from approvals.queries.actors import Actor
from approvals.services import accounts, groups
from approvals.web.forms.people import GroupForm, UserForm
from approvals.web.pages import admin_page


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
def people(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = GroupForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            groups.add_group(actor=actor, name=form.cleaned_data["group"])
            return redirect("approvals:people")
        except Invalid as invalid:
            form.show_problems(invalid)
    model = get_user_model()
    members = Count("user", filter=Q(user__is_active=True))
    context = {
        "users": model.objects.prefetch_related("groups").order_by(model.USERNAME_FIELD),
        "groups": Group.objects.annotate(members=members).order_by("name"),
        "form": form,
    }
    return render(request, "approvals/people.html", context, status=422 if form.errors else 200)


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
def person(request: HttpRequest, actor: Actor, pk: int | None = None) -> HttpResponse:
    user = None if pk is None else get_object_or_404(get_user_model(), pk=pk)
    if user and "remove_second_factor" in request.POST:
        accounts.remove_second_factor(actor=actor, user=user)
        return redirect("approvals:person", pk)
    form = UserForm(request.POST if request.method == "POST" else None, user=user)
    if form.is_valid():
        try:
            if user is None:
                accounts.add_user(actor=actor, **form.cleaned_data)
            else:
                accounts.change_user(actor=actor, user=user, **form.cleaned_data)
            return redirect("approvals:people")
        except Invalid as invalid:
            form.show_problems(invalid)
    context = {"person": user, "form": form}
    return render(request, "approvals/person.html", context, status=422 if form.errors else 200)


@require_POST
@admin_page
def delete_group(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    groups.delete_group(actor=actor, group=get_object_or_404(Group, pk=pk))
    return redirect("approvals:people")
