import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError

from approvals.accounts.actors import OPERATOR
from approvals.audit import heads, keys
from approvals.audit.chain import sealed_events
from approvals.domain import signatures
from approvals.domain.errors import Refusal
from approvals.domain.states import Event
from approvals.features.receipts import verifying as receipts
from approvals.models import Delivery, Signature
from approvals.notifications.webhooks import add_endpoint
from tests.support.audit import unguarded
from tests.support.proof import command, paid, rewrite
from tests.support.waiting import eventually

pytestmark = pytest.mark.both_databases


@pytest.fixture(autouse=True)
def path(bot, api):
    return f"/reviews/{paid(bot, api)['id']}/receipt"


def new_key():
    return signatures.private_pem(Ed25519PrivateKey.generate())


def printed_keys():
    return signatures.read_public_keys(command("audit", "key"))


def test_the_key_is_made_once_and_kept_out_of_the_database(data_folder):
    assert command("audit", "key") == command("audit", "key")
    assert (data_folder / keys.FILE).stat().st_mode & 0o777 == 0o600
    secret = keys.signing_key().private_bytes_raw().hex()
    assert secret not in str(list(Signature.objects.values()))


@pytest.mark.parametrize("form", ["pem", "one line", "path"])
def test_a_setting_gives_the_key(settings, data_folder, form):
    (data_folder / "given").write_text("\ufeff" + (pem := new_key()).replace("\n", "\r\n"))
    given = {"pem": pem, "one line": pem.replace("\n", "\\n"), "path": data_folder / "given"}
    settings.SAYSO = settings.SAYSO | {"SIGNING_KEY": given[form]}
    assert command("audit", "key") == signatures.public_pem(
        signatures.read_private_key(pem).public_key()
    )
    assert not (data_folder / keys.FILE).exists()


def test_a_setting_that_is_no_key_is_named_and_not_repeated(settings):
    settings.SAYSO = settings.SAYSO | {"SIGNING_KEY": "hunter2"}
    with pytest.raises(ImproperlyConfigured, match="SIGNING_KEY") as raised:
        command("audit", "key")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("has_another", [True, False])
def test_a_process_without_the_recorded_key_signs_nothing(
    api, path, settings, data_folder, has_another
):
    recorded = command("audit", "key")
    elsewhere = {"DATA_DIR": data_folder / "other", "SIGNING_KEY": new_key() * has_another}
    settings.SAYSO = settings.SAYSO | elsewhere
    assert "SAYSO_SIGNING_KEY" in api.get(path).json()["detail"]
    for arguments in (["audit", "sign"], ["erase", "Acme", "--yes"]):
        with pytest.raises(CommandError, match="SAYSO_SIGNING_KEY"):
            command(*arguments)
    assert has_another or (command("audit", "key"), "whole" in command("audit", "verify")) == (
        recorded,
        True,
    )


@pytest.mark.parametrize("how", ["made", "given", "lost"])
def test_old_receipts_and_heads_outlive_a_rotation(api, path, settings, data_folder, how):
    old, old_keys, _ = api.get(path).text, printed_keys(), command("audit", "sign")
    settings.SAYSO = settings.SAYSO | {"SIGNING_KEY": new_key() * (how == "given")}
    how == "lost" and (data_folder / keys.FILE).unlink()
    command("audit", "rotate-key")
    for receipt, trusted in [
        (old, old_keys),
        (old, printed_keys()),
        (api.get(path).text, printed_keys()),
    ]:
        assert "is valid" in receipts.verify(receipt, trusted)[0]
    with pytest.raises(Refusal, match="another key"):
        receipts.verify(api.get(path).text, old_keys)
    assert "is signed up to" in command("audit", "verify")
    assert json.loads(command("audit", "sign"))["key"] == next(iter(printed_keys()))


def test_a_worker_signs_each_new_head_once_and_offers_it(host, bot, settings):
    add_endpoint(actor=OPERATOR, url="http://127.0.0.1:0/", events=[Event.HEAD_SIGNED], agent=None)
    settings.SAYSO = settings.SAYSO | {"SIGN_SECONDS": 1}
    host()
    eventually(heads.stored_head)
    bot.ask_to_pay(1)
    last = sealed_events().last()
    eventually(lambda: heads.stored_head()["hash"] == last.hash)
    host.stop()
    sent = [json.loads(each.body)["data"] for each in Delivery.objects.order_by("created_at")]
    assert [each["number"] for each in sent] == [last.number - 1, last.number]
    assert signatures.is_signed(sent[-1], "sayso.head", printed_keys())


def resigned_with_another_key():
    forger = Ed25519PrivateKey.generate()
    listed = {"keys": [forger.public_key().public_bytes_raw().hex()]}
    head = {"number": (last := sealed_events().last()).number, "hash": last.hash}
    for kind, contents in (("sayso.keys", listed), ("sayso.head", head)):
        Signature(kind, signatures.signed(kind, contents, forger)).save()


def cut_off():
    with unguarded():
        sealed_events().filter(number__gt=2).delete()


@pytest.mark.parametrize(
    "cover_up",
    [lambda: None, lambda: Signature.objects.all().delete(), resigned_with_another_key, cut_off],
)
def test_a_history_with_fresh_hashes_is_found_and_never_signed(cover_up):
    command("audit", "sign")
    rewrite(3, actor="user:eve")
    cover_up()
    for action in ("verify", "sign", "verify"):
        with pytest.raises(CommandError, match=r"rewritten|SAYSO_SIGNING_KEY"):
            command("audit", action)


def test_a_machine_with_only_the_public_key_finds_a_swapped_one(settings, data_folder):
    (pem := data_folder / "public.pem").write_text(command("audit", "key"))
    command("audit", "sign")
    settings.SAYSO = settings.SAYSO | {"DATA_DIR": data_folder / "other"}
    assert "whole" in command("audit", "verify", "--key", pem)
    rewrite(3, actor="user:eve")
    resigned_with_another_key()
    with pytest.raises(CommandError, match="not signed with a recorded key"):
        command("audit", "verify", "--key", pem)
