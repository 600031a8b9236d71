"""What is worth saying about an action's values, beyond where they came from."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from weakref import WeakKeyDictionary

from stdnum import iban

from approvals.domain.evidence.leaves import NEEDS_A_SOURCE, Kind, Leaf, host_of
from approvals.domain.evidence.lookalikes import Domains
from approvals.domain.evidence.sources import Source
from sayso_client.shared.values import JsonObject, digest

Finding = JsonObject
"""A `code` about the value `at` a pointer. `new` is a note, and the others are warnings."""

REMEMBERED = 1_000
"""Of one action's values. Any beyond that stay new."""
_PARTIES = (Kind.ACCOUNT, Kind.ADDRESS, Kind.PAYEE)
_MOST = 50
_indexed = lru_cache(maxsize=4)(Domains)
_domains: WeakKeyDictionary[Source, Domains] = WeakKeyDictionary()
"""Each source is indexed once, however many values are traced through it."""


def key_of(*leaves: Leaf) -> str:
    """What is remembered of a value, or of a payee with its account."""
    return digest([[each.field, each.normal] for each in leaves])


def keys_in(leaves: Sequence[Leaf]) -> dict[str, str]:
    """Give what to remember of an action that has succeeded, each key with its domain."""
    short = [each for each in leaves if len(each.normal) <= 500][:REMEMBERED]
    keys = {key_of(each): each.host[:253] for each in short}
    for payee, account in _pairs(short):
        keys |= {key_of(payee, account): "", _has_one(payee, account): ""}
    return keys


def keys_to_ask(leaves: Sequence[Leaf]) -> set[str]:
    return set(keys_in([each for each in leaves if each.kind in _PARTIES]))


def findings(
    leaves: Sequence[Leaf], evidence: JsonObject, known: Collection[str], hosts: Collection[str]
) -> list[Finding]:
    """`known` and `hosts` come from this step's earlier successes."""
    hosts = frozenset(hosts)
    in_prose = [*_lookalike_links(leaves[:REMEMBERED], evidence, hosts)]
    leaves = [each for each in leaves[: 5 * REMEMBERED] if each.kind != Kind.OTHER]
    found, domains = [*_changed_accounts(leaves, known), *in_prose], _indexed(hosts)
    for leaf in leaves:
        entry = evidence.get("values", {}).get(leaf.pointer, {})
        if _is_a_false_iban(leaf, was_typed=entry.get("origin") == "edited"):
            found.append({"code": "check_digits", "at": leaf.pointer})
        if leaf.host not in hosts:
            like = entry.get("like") or _imitated(leaf.host, domains.near(leaf.host))
            found += [{"code": "lookalike", "at": leaf.pointer, "like": like}] if like else []
        is_unsourced = entry.get("origin") in ("text", "none") and not entry.get("is_default")
        if is_unsourced and leaf.kind in NEEDS_A_SOURCE:
            found.append({"code": entry["origin"], "at": leaf.pointer})
    parties = [each for each in leaves[:REMEMBERED] if each.kind in _PARTIES]
    new = [{"code": "new", "at": each.pointer} for each in parties if key_of(each) not in known]
    return found[:_MOST] + new[:_MOST]


def _is_a_false_iban(leaf: Leaf, *, was_typed: bool) -> bool:
    """A slip of the hand may leave it too short to be taken for an IBAN at all."""
    if leaf.is_iban:
        return bool(iban.calc_check_digits(leaf.normal) != leaf.normal[2:4])
    is_meant = was_typed and leaf.field.lower().endswith("iban")
    return is_meant and not iban.is_valid(leaf.normal, check_country=False)


def _lookalike_links(
    leaves: Sequence[Leaf], evidence: JsonObject, hosts: frozenset[str]
) -> Iterator[Finding]:
    """The domains of the action's other values count as known too, such as its recipient's."""
    traced, own = dict(evidence.get("lookalikes", ())), frozenset(each.host for each in leaves)
    for leaf in leaves:
        for host in (each for each in leaf.hosts_within if each not in hosts and each not in own):
            near = _indexed(hosts).near(host) | _indexed(own).near(host)
            if like := traced.get(host) or _imitated(host, near):
                yield {"code": "lookalike", "at": leaf.pointer, "like": like, "link": host}


def _imitated(host: str, near: set[str]) -> str:
    """Choose among the known domains that are one letter from it, unless it is known itself."""
    return "" if host in near else min(near, default="")


def lookalike_in(sources: Iterable[Source], host: str) -> str:
    """Give a domain that this one imitates, of those that people have written or records hold."""
    near: set[str] = set()
    for source in sources:
        if source not in _domains:
            _domains[source] = Domains(_hosts_of(source))
        if found := _domains[source].near(host):
            # Anyone can send an email from the doubted domain, so no email vouches for that one.
            near |= found - {host} if source.is_mail else found
    return _imitated(host, near)


def _hosts_of(source: Source) -> Iterable[str]:
    if source.by == "model" or not (source.may_hold("@") or source.may_hold("://")):
        return ()
    if source.by == "person" and isinstance(source.given, str):
        return (host_of(each.rstrip(".,;:!?)")) for each in source.given.casefold().split())
    return (host_of(each) for each in source.fields if host_of(each) and not source.echoes(each))


def _pairs(leaves: Sequence[Leaf]) -> Iterator[tuple[Leaf, Leaf]]:
    payees = {
        each.path[:-1]: each
        for each in reversed(leaves)
        if each.kind == Kind.PAYEE or re.search(r"/(vendor|payee|supplier)_id$", each.field)
    }
    for account in (each for each in leaves if each.kind == Kind.ACCOUNT):
        if payee := payees.get(account.path[:-1]) or payees.get(()):
            yield payee, account


def _has_one(payee: Leaf, account: Leaf) -> str:
    return digest([payee.field, payee.normal, account.field])


def _changed_accounts(leaves: Sequence[Leaf], known: Collection[str]) -> Iterator[Finding]:
    for payee, account in _pairs(leaves):
        if key_of(payee, account) in known:
            continue
        if _has_one(payee, account) in known:
            yield {"code": "another_account", "at": account.pointer}
        elif account.is_iban and key_of(account) in known:
            yield {"code": "another_payee", "at": account.pointer}
