"""The admin's pages for users and groups."""

from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from approvals.accounts import groups
from approvals.accounts.actors import Actor
from approvals.accounts.people import active, admins, auditors, by_name, everyone, user_named
from approvals.accounts.users import deactivate_user
from approvals.conf import conf
from approvals.reviews import changes
from approvals.reviews.changes.accounts import AddPerson, ChangePerson, DeleteGroup
from approvals.web.forms.people import GroupForm, UserForm
from approvals.web.idempotency import idempotent
from approvals.web.pages import admin_page

_PAGE = 100


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def people(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = GroupForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with form.catching_problems():
            groups.add_group(actor=actor, name=form.cleaned_data["group"])
            return redirect("approvals:people")
    users = by_name(everyone()).prefetch_related("groups")
    if wanted := request.GET.get("q", "").strip().replace("\0", ""):
        users = users.filter(**{f"{users.model.USERNAME_FIELD}__icontains": wanted})
    members = dict(active().order_by().values_list("groups").annotate(Count("pk")))
    shown = Paginator(users, _PAGE).get_page(request.GET.get("page"))
    context = {
        "users": shown,
        "admins": set(admins().filter(pk__in=[user.pk for user in shown])),
        "auditors": set(auditors().filter(pk__in=[user.pk for user in shown])),
        "groups": [(each, members.get(each.pk, 0)) for each in Group.objects.order_by("name")],
        "manages_users": conf.MANAGE_USERS,
        "form": form,
    }
    return render(request, "approvals/people.html", context, status=422 if form.errors else 200)


@require_http_methods(["GET", "HEAD", "POST"])
@admin_page
@idempotent
def person(request: HttpRequest, actor: Actor, pk: str | None = None) -> HttpResponse:
    try:
        user = None if pk is None and conf.MANAGE_USERS else get_object_or_404(everyone(), pk=pk)
    except (ValueError, ValidationError):
        raise Http404 from None
    form = UserForm(request.POST if request.method == "POST" else None, user=user)
    is_stale = form.is_stale
    if is_stale:
        form = UserForm(user=user)
    elif form.is_valid():
        with form.catching_problems():
            return _change(actor, user, form) if user else _add(actor, form)
    context = {"person": user, "form": form, "is_stale": is_stale}
    status = 409 if is_stale else 422 if form.errors else 200
    return render(request, "approvals/person.html", context, status=status)


def _add(actor: Actor, form: UserForm) -> HttpResponse:
    if waiting := changes.submit(actor=actor, change=AddPerson(**form.cleaned_data)):
        return redirect(waiting)
    return redirect("approvals:person", getattr(user_named(form.cleaned_data["name"]), "pk", ""))


def _change(actor: Actor, user: Any, form: UserForm) -> HttpResponse:
    given = {name: value for name, value in form.cleaned_data.items() if name != "version"}
    if user.is_active and given.get("active") is False:
        deactivate_user(actor=actor, user=user)
        if form.changed_data == ["active"]:
            return redirect("approvals:people")
    change = ChangePerson(person=str(user.pk), **given)
    return redirect(changes.submit(actor=actor, change=change) or "approvals:people")


@require_POST
@admin_page
@idempotent
def delete_group(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    change = DeleteGroup(name=get_object_or_404(Group, pk=pk).name)
    return redirect(changes.submit(actor=actor, change=change) or "approvals:people")
