"""Files: shown by page, stored once, and never served as anything that a browser would run."""

import base64
import io
import re
from html import unescape
from typing import TypedDict

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from langgraph.graph import START, StateGraph
from PIL import ExifTags, Image

from approvals.domain import files
from approvals.models import File, FileContent, Review, Run
from approvals.sdk import Attachment, attachment, irreversible
from tests.evidence import parts
from tests.support.api import ok, only
from tests.support.rules import set_rules

pytestmark = pytest.mark.both_databases


def picture(kind, pages=1, size=(60, 80)):
    sheets = [Image.new("L", size, 200 - n) for n in range(pages)]
    more = {"save_all": True, "append_images": sheets[1:]} if pages > 1 else {}
    sheets[0].save(written := io.BytesIO(), kind, **more)
    return written.getvalue()


PDF = picture("PDF", 3)
INVOICE = attachment(PDF, "invoice.pdf")
ENCODED = INVOICE["base64"]


def page_of(client, review, more=""):
    response = client.get(f"/reviews/{review['id']}/{more}")
    assert response.status_code == 200
    return response.text


def links(html):
    return list(dict.fromkeys(map(unescape, re.findall(r'"(/files/[^"]+)"', html))))


@pytest.mark.parametrize(
    "body",
    [
        {"files": [INVOICE]},
        {"args": {"scan": ENCODED}},
        {"args": {"scans": [f"data:application/pdf;base64,{ENCODED}"]}},
        {"args": {"attachments": [INVOICE]}},
        {"messages": parts.person([{"type": "file", "file": {"file_data": ENCODED}}])},
        {
            "messages": parts.person(
                [{"type": "document", "source": {"type": "base64", "data": ENCODED}}]
            )
        },
    ],
    ids=range(6),
)
@pytest.mark.uses_features
def test_a_pdf_is_shown_by_page_and_never_as_base64(bot, signed_in, body):
    review = bot.ask("pay", **{"args": {}, **body})
    download, *pages = links(page_of(signed_in, review))
    assert (signed_in.get(download).content, len(pages)) == (PDF, 3)
    assert Image.open(io.BytesIO(signed_in.get(pages[2]).content)).format == "JPEG"
    shown = [page_of(signed_in, review, more) for more in ("", "?type=edit", "receipt/")]
    assert not any(ENCODED[:12] in html for html in [*shown, signed_in.get("/").text])


def drawn(bot, signed_in, content):
    review = bot.ask("pay", {"scan": base64.b64encode(content).decode()})
    _download, first, *_ = links(page_of(signed_in, review))
    return Image.open(io.BytesIO(signed_in.get(first).content)).convert("L")


@pytest.mark.parametrize("size", [(8192, 6144), (16320, 12240)])
def test_a_phone_s_largest_photo_is_drawn_upright(bot, signed_in, size):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.new("L", size, 90).save(photo := io.BytesIO(), "JPEG", exif=exif)
    assert drawn(bot, signed_in, photo.getvalue()).size == (1200, 1600)


def test_a_16_bit_png_keeps_its_greys(bot, signed_in):
    Image.new("I;16", (60, 80), 100 * 257).save(scan := io.BytesIO(), "PNG")
    assert drawn(bot, signed_in, scan.getvalue()).getextrema() == (100, 100)


@pytest.mark.parametrize("mode", ["1", "P"])
def test_a_scan_s_thin_line_is_not_lost(bot, signed_in, mode):
    page = Image.new("L", (6400, 100), 255)
    page.paste(0, (400, 0, 401, 100))
    page.convert(mode).save(scan := io.BytesIO(), "PNG")
    assert drawn(bot, signed_in, scan.getvalue()).getextrema()[0] < 230


@pytest.mark.parametrize("before", [b"\xef\xbb\xbf", b"\r\n", b"\xef\xbb\xbf \n"])
def test_a_pdf_is_drawn_after_a_bom_or_blank_lines(bot, signed_in, before):
    assert drawn(bot, signed_in, before + PDF).size == (1200, 1600)


def test_a_file_is_stored_once_and_follows_each_reviews_visibility(bot, api_as, signed_in):
    api_as("ana", groups=["finance"])
    set_rules({"agent": "bot", "action": "secret", "groups": ["finance"]})
    seen, unseen = (bot.ask(name, {}, files=[INVOICE]) for name in ("pay", "secret"))
    empty = bot.ask("pay", {})
    assert (File.objects.count(), FileContent.objects.count()) == (1, 1)
    for link in links(page_of(signed_in, seen))[:2]:
        others = [link.replace(seen["id"], other["id"]) for other in (unseen, empty)]
        assert [signed_in.get(each).status_code for each in others] == [404, 404]


def test_a_project_can_keep_them_in_a_storage_of_its_own(bot, signed_in, settings, tmp_path):
    own = {"BACKEND": "django.core.files.storage.FileSystemStorage"}
    settings.STORAGES = {**settings.STORAGES, "sayso": {**own, "OPTIONS": {"location": tmp_path}}}
    download = links(page_of(signed_in, bot.ask("pay", {}, files=[INVOICE])))[0]
    (stored,) = tmp_path.iterdir()
    assert (signed_in.get(download).content, FileContent.objects.count()) == (PDF, 0)
    stored.write_bytes(b"something else")
    assert signed_in.get(download).status_code == 404


@pytest.mark.parametrize("name", ["page.html", "drawing.svg", "lie.pdf", 'a"\r\nX: y.png'])
def test_nothing_is_served_as_active_content(bot, signed_in, name):
    review = bot.ask("pay", {"file": attachment(b"<svg onload='alert(1)'></svg>", name)})
    (download,) = links(page_of(signed_in, review))
    response = signed_in.get(download)
    assert response["Content-Type"] == "application/octet-stream"
    assert response["Content-Disposition"].startswith("attachment")
    assert signed_in.get(f"{download}1/").status_code == 404


def test_a_remote_address_stays_text(bot, signed_in):
    block = {"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}
    html = page_of(signed_in, bot.ask("pay", {}, messages=parts.person([block])))
    assert (">https://example.invalid/a.png<" in html, links(html)) == (True, [])


def test_nothing_hides_in_or_beside_a_file(bot, signed_in):
    args = {
        "a": {**INVOICE, "metadata": {"bcc": "first-secret"}},
        "b": "data:;base64,rm;second-secret",
        "c": "/9j/" + "../" * 30 + "third-secret",
        "d": {files.REFERENCE: "fourth-secret", "name": "a", "media_type": "b", "size": 1},
    }
    html = page_of(signed_in, bot.ask("pay", args)).partition("What will run")[2]
    assert len(set(re.findall(r"\w+-secret", html))) == 4


@pytest.mark.parametrize(
    ("encoded", "words"),
    [
        (lambda: base64.b64encode(PDF[:200]).decode(), "damaged, locked, or too much"),
        (lambda: ENCODED[:99] + "!" + ENCODED[99:], "is damaged"),
        (
            lambda: base64.b64encode(picture("PNG", size=(12000,) * 2)).decode(),
            "too much to draw",
        ),
        (lambda: base64.b64encode(picture("PDF", 51)).decode(), "The first 50 of its 51 pages"),
        (lambda: base64.b64encode(bytes(files.MAX_BYTES + 1)).decode(), "over 20 MB"),
    ],
    ids=["cut short", "not base64", "pixels", "pages", "size"],
)
def test_a_file_that_cannot_be_shown_says_why_and_the_review_opens(bot, signed_in, encoded, words):
    review = bot.ask("pay", {}, files=[{"filename": "a.pdf", "base64": encoded()}])
    assert words in page_of(signed_in, review)


def test_an_edit_keeps_the_file_and_one_that_is_put_in_its_place_can_be_seen(bot, api, signed_in):
    review = bot.ask("pay", {"note": "a", "attachments": [INVOICE]})
    form = {"type": "edit", "revision": 1, "field-note": "b"}
    preview = signed_in.post(f"/reviews/{review['id']}/preview/", form).text
    form["shown"] = re.search(r'name="shown" value="(\w+)"', preview)[1]
    signed_in.post(f"/reviews/{review['id']}/", form)
    assert api.review(review)["args"] == {"note": "b", "attachments": [INVOICE]}
    other = bot.ask("pay", {"scan": INVOICE})
    ok(api.send_decision(other, "edit", args={"scan": attachment(picture("PNG"), "new.png")}))
    assert [each["name"] for each in Review.objects.get(pk=other["id"]).files][-1] == "new.png"


def test_a_file_that_an_edit_removed_says_so(bot, api, signed_in):
    review = bot.ask("pay", {"attachments": [attachment(b"1,2", "salaries.csv"), INVOICE]})
    ok(api.send_decision(review, "edit", args={"attachments": [INVOICE]}))
    page = signed_in.get(f"/reviews/{review['id']}/")
    assert [each.is_removed for each in page.context["files"]] == [True, False]
    assert page.text.count("Removed by an edit") == 1


@pytest.mark.parametrize("attached", [[], [INVOICE]])
def test_a_warning_says_that_files_are_not_searched(bot, signed_in, attached):
    review = bot.ask("pay", {"iban": parts.OURS}, messages=parts.person("Pay"), files=attached)
    html = page_of(signed_in, review)
    assert ("Not found anywhere" in html, "not searched" in html) == (True, bool(attached))


class Claim(TypedDict):
    note: str
    receipt: Attachment


def test_a_start_form_takes_an_upload(host, api, signed_in):
    builder = StateGraph(Claim).add_node("repay", irreversible(lambda state: {}))
    host(claims=builder.add_edge(START, "repay").compile())
    huge = {"files-receipt": SimpleUploadedFile("big.pdf", bytes(files.MAX_BYTES + 1))}
    assert "big.pdf is over 20 MB" in signed_in.post("/start/claims/", huge).text
    upload = SimpleUploadedFile("invoice.pdf", PDF)
    signed_in.post("/start/claims/", {"field-note": "Taxi", "files-receipt": upload})
    run = api.settled(Run.objects.get().pk)
    assert only(run)["args"] == {"note": "Taxi", "receipt": INVOICE}
    assert len(links(page_of(signed_in, only(run)))) == 4
    pages = [signed_in.get(path).text for path in ("/runs/", f"/runs/{run['id']}/")]
    assert not any(ENCODED[:12] in html for html in pages)


def test_a_chat_agents_form_attaches_uploads_to_the_message(host, api, signed_in):
    host(clerk=parts.clerk())
    upload = SimpleUploadedFile("invoice.pdf", PDF)
    signed_in.post("/start/clerk/", {"field-messages": "Pay this", "files-messages": upload})
    first = api.settled(Run.objects.get().pk)["output"]["messages"][0]
    assert first["content"] == [{"type": "text", "text": "Pay this"}, {"type": "file", **INVOICE}]
