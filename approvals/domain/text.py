"""Text that is the same to a person, however it was typed."""

import unicodedata


def folded(text: str) -> str:
    """Take away letter case, Unicode composition and characters that have no width."""
    composed = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    if composed.isascii():
        return composed
    return "".join(each for each in composed if unicodedata.category(each) != "Cf")


def normal_form(text: str) -> str:
    return folded(text).strip()


def squeezed(text: str) -> str:
    """Take away every space as well."""
    return "".join(folded(text).split())


def without_nul(text: str) -> str:
    """PostgreSQL cannot hold or look for NUL, so its symbol stands in."""
    return text.replace("\0", "\u2400")
