"""Finding whom an action is for, among its arguments."""

import re
from collections import defaultdict

from approvals.domain.evidence.leaves import leaves_in
from sayso_client.shared.values import Json

_PARTY = "payee|recipient|to|vendor|beneficiary|supplier|merchant|creditor|counterparty|receiver"
_CLIENT = "customer|client|employee|(account_)?holder|company"
_FIELDS = [
    re.compile(rf"(^|_)({who})s?{detail}$")
    for who in (_PARTY, _CLIENT)
    for detail in ("(_(full_|legal_|display_)?name)?", "_(email|address)", "_(id|iban|account)")
] + [re.compile(r"(^|_)(destination|email|iban|account(_number|_id)?|wallet)$")]
"""The most telling first. Each matches a value's whole path, as in `lines_payee_name`."""
_NOT_THEIRS = re.compile(r"(^|_)(from|source|sender|reply|cc|bcc|valid|date|up|assigned)(_|$)")
_MOST = 10


def payee_in(args: Json) -> str:
    named: defaultdict[str, list[str]] = defaultdict(list)
    for leaf in leaves_in(args, None):
        if type(leaf.value) in (str, int) and leaf.value != "":
            path = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", leaf.field).lower()
            named[path].append(str(leaf.value))
    paths = [path for path in named if not _NOT_THEIRS.search(path)]
    best = next((path for field in _FIELDS for path in paths if field.search(path)), None)
    found = [*dict.fromkeys(named[best])] if best else []
    return ", ".join(found[:_MOST] + ["…"] * (len(found) > _MOST))
