"""Matching what someone typed against the words that rows are stored with."""

from django.db.models import Q

from approvals.domain.search import spellings


def matching(word: str, *fields: str) -> Q:
    lookups = ((f"{field}__contains", each) for field in fields for each in spellings(word))
    return Q(*lookups, _connector=Q.OR)
