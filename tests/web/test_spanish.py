import io
import re
from gettext import GNUTranslations
from pathlib import Path

import pytest
from babel.messages.extract import DEFAULT_KEYWORDS, extract
from babel.messages.pofile import read_po
from django.utils.translation import templatize

from approvals.accounts.localization import localized
from approvals.domain.message_codes import MessageCode, translated, worded
from approvals.models import Decision, Review
from approvals.policy.rule import Rule
from approvals.policy.sentences import sentence
from approvals.templatetags.approvals import event_label
from tests.support.api import problems
from tests.support.rules import set_rules

ROOT = Path(__file__).parents[2]
PO = ROOT / "approvals/locale/es/LC_MESSAGES/django.po"
KEYWORDS = {
    **DEFAULT_KEYWORDS,
    "gettext_lazy": None,
    "gettext_noop": None,
    "ngettext_lazy": (1, 2),
    "pgettext_lazy": ((1, "c"), 2),
}
SPANISH = {"Accept-Language": "es-ES"}
PAY = {"agent": "bot", "action": "pay"}


@pytest.fixture(scope="module")
def catalog():
    with PO.open("rb") as file:
        return [message for message in read_po(file) if message.id]


def sources():
    for path in (*(ROOT / "approvals").rglob("*.py"), *(ROOT / "client").rglob("*.py")):
        yield path.read_text("utf-8")
    for path in (ROOT / "templates").rglob("*.html"):
        # A template's indentation would not pass for Python's.
        yield re.sub(r"(?m)^\s+", "", templatize(path.read_text("utf-8")))


def forms(text):
    return (text,) if isinstance(text, str) else tuple(text)


def placeholders(text):
    return sorted(re.findall(r"%\(\w+\)s|%|\{\w*\}|<[^>]+>", text))


@pytest.mark.uses_features
def test_the_catalogue_holds_exactly_what_is_marked(catalog):
    marked = {
        (context, text)
        for source in sources()
        for _, text, _, context in extract("python", io.BytesIO(source.encode()), KEYWORDS)
    }
    assert marked == {(each.context, each.id) for each in catalog}, "Run: make messages"


def test_every_message_is_translated_with_the_same_placeholders(catalog):
    for message in catalog:
        assert not message.fuzzy, message.id
        for english, spanish in zip(forms(message.id), forms(message.string), strict=True):
            assert spanish, english
            assert placeholders(spanish) == placeholders(english), english


def test_the_compiled_catalogue_is_up_to_date(catalog):
    expected = {}
    for message in catalog:
        key = "\x04".join(filter(None, [message.context, forms(message.id)[0]]))
        for index, text in enumerate(forms(message.string)):
            expected[(key, index) if message.pluralizable else key] = text
    compiled = GNUTranslations(io.BytesIO(PO.with_suffix(".mo").read_bytes()))._catalog
    assert {key: text for key, text in compiled.items() if key} == expected, "Run: make messages"


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("/", "Bandeja"),
        ("/runs/", "Aún no hay ejecuciones"),
        ("/people/", "1 persona"),
        ("/audit/", "Solicitud propuesta"),
        ("/rules/new/?agent=bot&kind=action&step=pay", "Para la acción <code>pay</code> del"),
        ("/nowhere/", "No encontrado"),
    ],
)
@pytest.mark.uses_features
def test_pages_follow_the_browser_s_language(as_admin, bot, url, words):
    bot.ask_to_pay(100)
    assert words in as_admin.get(url, headers=SPANISH).text


def test_a_rule_reads_as_a_spanish_sentence():
    terms = {"when": "args.amount > 50000", "approvals": 2, "expires_in": "90m"}
    rule = Rule.read({"name": "Large", **PAY, "groups": ["finance", "legal"], **terms})
    schema = {"properties": {"amount": {"type": "integer", "x-money": {"currency": "EUR"}}}}
    with localized("es", "UTC"):
        assert sentence(rule, schema) == (
            "Cuando el agente bot llama a pay y «amount» es mayor que 500,00\xa0€, hace falta la "
            "aprobación de 2 personas de finance o legal. Quien lo pidió no cuenta. "
            "Se rechaza si no se decide en 1 hora 30 minutos."
        )


def test_a_refused_edit_is_explained_in_spanish_but_not_to_the_api(signed_in, api, bot):
    set_rules({**PAY, "bounds": {"amount": {"only": "lower"}}})
    review = bot.ask_to_pay(100)
    typed = {"type": "edit", "revision": 1, "field-amount": "2,00"}
    page = signed_in.post(f"/reviews/{review['id']}/", typed, headers=SPANISH)
    assert "La regla «Rule 1» solo permite bajar este valor." in page.text
    api.headers.update(SPANISH)
    refused = api.send_decision(review, "edit", args={**review["args"], "amount": 200})
    assert problems(refused) == {"args.amount": "The rule “Rule 1” lets you only lower this."}


def test_a_usual_reason_is_shown_in_spanish_and_stored_in_english(signed_in, bot):
    url = f"/reviews/{bot.ask_to_pay(100)['id']}/"
    form = signed_in.get(f"{url}?type=reject", headers=SPANISH).context["draft"].form
    picked, label = form.fields["picked"].widget.choices[0]
    typed = {"type": "reject", "revision": 1, "picked": picked, "message": "Falta el 21 %."}
    signed_in.post(url, typed, headers=SPANISH)
    assert Decision.objects.get().message == "The details are wrong. Falta el 21 %."
    assert label == "Los datos son incorrectos."
    assert f"{label} Falta el 21 %." in signed_in.get(url, headers=SPANISH).text


def test_a_doubt_that_a_spanish_reader_s_edit_raises_is_stored_in_english(signed_in, bot):
    set_rules({**PAY, "when": 'recent_count("amount", args.payee) > 1', "approvals": 2})
    url = f"/reviews/{bot.ask_to_pay(100)['id']}/"
    doubt = Review.objects.get().required[0].doubt
    typed = {"type": "edit", "revision": 1, "field-amount": "0,50"}
    shown = signed_in.post(url, typed, headers=SPANISH).context["draft"].digest
    signed_in.post(url, {**typed, "shown": shown}, headers=SPANISH)
    review = Review.objects.get()
    assert (review.revision, review.required[0].doubt) == (2, doubt)


def test_stored_notices_are_translated_around_what_they_quote():
    quoted = f"J. {{Doe}} 5%s. {MessageCode.EXPIRED}"
    notices = [
        MessageCode.FORK_AFTER.coded(titles=quoted),
        MessageCode.DIFFERS.coded(title="Pay Ann"),
    ]
    with localized("es", "UTC"):
        assert worded(notices) == (
            "Esta ejecución es una bifurcación. La original, u otra bifurcación, ya hizo esto: "
            f"{quoted}. Esto difiere de lo que se aprobó antes, que no se ha ejecutado: Pay Ann."
        )


@pytest.mark.parametrize(
    "text", ["", "Failed", "100% of %(name)s {0}", f"See: {MessageCode.EXPIRED}"]
)
def test_other_people_s_words_are_never_translated(text):
    with localized("es", "UTC"):
        assert translated(text) == text


def test_an_event_with_no_wording_still_has_a_label():
    with localized("es", "UTC"):
        assert event_label("moon.landed") == "Moon landed"
