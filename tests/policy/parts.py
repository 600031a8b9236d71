"""An ordinary accounts-payable policy, and the people in it."""

import json
import time
from datetime import timedelta
from itertools import count

from allauth.mfa.totp.internal import auth as totp
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from approvals.accounts.actors import OPERATOR, Actor
from approvals.accounts.deputies import name_deputy
from approvals.domain.states import Channel
from approvals.reviews.queries import waiting_for
from tests.support.api import ok

PAY = {"agent": "bot", "action": "pay"}
TABLE = {"CC-ENG": ["eng"], "CC-OPS": ["ops"]}
MANAGER = {
    **PAY,
    "name": "Budget holder",
    "when": "args.amount >= 500",
    "route": {"by": "cost_centre", "to": TABLE},
    "groups": ["controllers"],
}
DIRECTOR = {
    **PAY,
    "name": "Director",
    "when": "args.amount > 10000",
    "groups": ["directors"],
    "stage": 2,
}
POLICY = [{**PAY, "when": "args.amount < 500", "then": "allow"}, MANAGER, DIRECTOR]
GROUPS = {
    "eve": ["eng"],
    "eli": ["eng"],
    "oli": ["ops"],
    "cora": ["controllers"],
    "dora": ["directors"],
    "bo": ["eng", "directors"],
    "sam": ["sales"],
}


class Company:
    def __init__(self, api_as, bot):
        self.bot = bot
        self.apis = {name: api_as(name, groups=groups) for name, groups in GROUPS.items()}

    def ask(self, amount=20000, cost_centre="CC-ENG", **more):
        return self.bot.ask("pay", {"amount": amount, "cost_centre": cost_centre}, **more)

    def vote(self, name, review, kind="approve", **more):
        """Give the request's status afterwards, or the HTTP status of the refusal."""
        answer = self.apis[name].send_decision(self.bot.review(review), kind, **more)
        return answer.json()["status"] if answer.is_success else answer.status_code

    def edit(self, name, review, **changes):
        return self.vote(name, review, "edit", args=self.bot.review(review)["args"] | changes)

    def claimed(self, review):
        return ok(self.bot.post(f"/reviews/{review['id']}/claim"), 201)


def user(name):
    return User.objects.get(username=name)


def browser_of(name):
    (client := Client()).force_login(user(name))
    return client


def url_of(review, more=""):
    return f"/reviews/{review['id']}/{more}"


def waited_for(review):
    """Name those who have it under "For me"."""
    actors = (Actor(Channel.WEB, user=each) for each in User.objects.all())
    return {a.user.username for a in actors if waiting_for(a).filter(pk=review["id"]).exists()}


def stand_in(deputy, person, first=0, last=3):
    days = [timezone.localdate() + timedelta(days=each) for each in (first, last)]
    name_deputy(
        actor=OPERATOR, person=user(person), deputy=user(deputy), first=days[0], last=days[1]
    )


def hand_over(name, review, way, to=None):
    chosen = {"user": user(to).pk} if to else {}
    return browser_of(name).post(url_of(review, "hand-over/"), {"way": way, **chosen}).status_code


def give_an_app(name):
    """Give what yields the codes that their authenticator would now be allowed."""
    totp.TOTP.activate(user(name), secret := totp.generate_totp_secret())
    steps = (int(time.time()) // 30 + n % 2 for n in count())
    return (totp.format_hotp_value(totp.hotp_value(secret, step)) for step in steps)


def calls(*args):
    return {"messages": [{"role": "user", "content": json.dumps(list(args))}]}
