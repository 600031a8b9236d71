import json
import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.test import Client
from django.utils import timezone

from approvals.models import Delivery
from tests.support.api import ok
from tests.support.rules import set_rules
from tests.support.waiting import eventually


@pytest.fixture
def mail(settings, mail_server, api_as):
    """The messages that the mail server has received."""
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", urlsplit(mail_server.url).port
    settings.SAYSO = settings.SAYSO | {"PUBLIC_URL": "https://sayso.example"}
    return mail_server.received


@pytest.fixture
def ana(api_as):
    return api_as("ana", email="ana@example.com")


def settled():
    eventually(lambda: not Delivery.objects.filter(status="queued", log=[], tried_at__isnull=False))


def test_a_new_request_is_mailed_with_a_link_that_leads_through_sign_in(
    mail, hurry, ana, bot, api_as
):
    api_as("olga", email="olga@example.com", groups=["sales"])
    review = bot.ask_to_pay(900, payee="Acme\r\nBcc: spy@example.com")
    (message,) = eventually(lambda: mail)
    assert (message["To"], message["Bcc"], message["Subject"]) == (
        "ana@example.com",
        None,
        "Sayso: New request",
    )
    assert "€9.00" in message.get_content()
    path = re.search(r"https://sayso.example(/reviews/\S+)", message.get_content())[1]
    assert Client().get(path).url == f"/accounts/login/?next=/reviews/{review['id']}/"
    assert (bot.review(review)["status"], Delivery.objects.count()) == ("pending", 1)


def test_a_burst_is_one_more_message_without_what_was_decided_meanwhile(mail, hurry, ana, bot):
    bot.ask_to_pay(1)
    eventually(lambda: Delivery.objects.filter(status="succeeded"))
    burst = [bot.ask_to_pay(n) for n in range(2, 22)]
    ok(ana.send_decision(burst[0], "approve"))
    soon = timezone.now() + timedelta(minutes=1)
    eventually(lambda: not Delivery.objects.filter(status="queued", due_at__lte=soon))
    assert len(mail) == 1
    hurry()
    assert [message["Subject"] for message in mail[1:]] == ["Sayso: 19 requests need you"]
    assert "And 4 more" in mail[1].get_content()


def test_a_notice_is_tried_again_when_the_mail_server_is_back(mail, hurry, ana, bot, settings):
    settings.EMAIL_USE_TLS = True  # Which this server does not offer.
    bot.ask_to_pay(1)
    eventually(lambda: Delivery.objects.filter(failures=1))
    settings.EMAIL_USE_TLS = False
    hurry()
    assert len(mail) == 1


def test_each_person_chooses_whether_and_in_which_language(
    mail, hurry, ana, bot, api_as, django_user_model
):
    api_as("ben", email="ben@example.com")
    for name, chosen in {"ana": {}, "ben": {"notices": "on", "language": "es"}}.items():
        client = Client()
        client.force_login(django_user_model.objects.get(username=name))
        client.post("/preferences/", chosen)
    bot.ask_to_pay(1)
    (message,) = eventually(lambda: mail)
    assert (message["To"], message["Subject"]) == ("ben@example.com", "Sayso: Solicitud nueva")
    assert Delivery.objects.count() == 1


def test_deadlines_escalations_and_unknown_outcomes_are_told(
    mail, hurry, api, ana, bot, api_as, settings
):
    settings.SAYSO = settings.SAYSO | {"NOTICE_SECONDS": 0}
    api_as("fin", email="fin@example.com", groups=["finance"])
    api_as("root", email="root@example.com", groups=["it"], admin=True)
    terms = {"expires_in": "8h", "escalate_after": "1s", "escalate_to": ["finance"]}
    set_rules({"agent": "bot", "action": "pay", **terms})
    review = bot.ask_to_pay(1)
    eventually(lambda: len(mail) == 2)
    warning = Delivery.objects.filter(event="deadline").first()
    assert warning.review.expires_at - warning.due_at == timedelta(hours=1)
    settled()
    hurry()
    ok(api.send_decision(review, "approve"))
    ok(bot.post(f"/reviews/{review['id']}/claim", json={"report_within": 1}), 201)
    eventually(lambda: len(mail) == 7)
    assert sorted((m["To"].partition("@")[0], m["Subject"][7:]) for m in mail) == [
        ("ana", "Deadline near"),
        ("ana", "New request"),
        ("ana", "Outcome unknown"),
        ("fin", "Deadline near"),
        ("fin", "Escalated to you"),
        ("fin", "Outcome unknown"),
        ("root", "Outcome unknown"),
    ]


def test_a_group_s_chat_hears_through_apprise_and_nobody_is_pinged(hurry, receiver, bot, settings):
    url = receiver.url.replace("http", "json")
    settings.SAYSO = settings.SAYSO | {"CHAT_URLS": {"REVIEWERS": url, "FINANCE": url}}
    bot.ask_to_pay(900, payee="<!channel> @everyone")
    ((_, body),) = eventually(lambda: receiver.received)
    text = json.loads(body)["message"]
    assert ("€9.00" in text, "<!channel" in text, "@everyone" in text) == (True, False, False)
    assert Delivery.objects.count() == 1


def test_a_long_notice_is_split_to_fit_discord(host, receiver, bot, settings, monkeypatch):
    monkeypatch.setattr("apprise.plugins.discord.NotifyDiscord.notify_url", receiver.url)
    settings.SAYSO = settings.SAYSO | {"CHAT_URLS": {"": f"discord://{'1' * 18}/{'a' * 64}"}}
    reviews = [bot.ask_to_pay(n, payee="Acme " * 30) for n in range(1, 16)]
    host()
    eventually(lambda: not Delivery.objects.filter(status="queued"))
    texts = [json.loads(body)["content"] for _, body in receiver.received]
    assert (len(texts) > 1, max(map(len, texts)) <= 2000) == (True, True)
    assert all(f"/reviews/{review['id']}/" in "|".join(texts) for review in reviews)
