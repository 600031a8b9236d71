"""What makes two calls of one step the same payment."""

from dataclasses import dataclass
from datetime import timedelta

from approvals.domain.evidence.leaves import Kind, Leaf, pointer_for
from sayso_client.shared import money
from sayso_client.shared.values import Json, digest

WINDOW = timedelta(days=7)
"""For a step that declares no `once_per`. The same sum may well be due again next month."""


@dataclass(frozen=True)
class Recipe:
    once_per: tuple[str, ...] | None
    """Empty turns the check off."""
    varies: tuple[str, ...]

    @property
    def fingerprint(self) -> str:
        return digest([self.once_per, self.varies])[:16]

    def named_in(self, leaves: list[Leaf]) -> list[Leaf]:
        """Give the values of `once_per`. A call that lacks one is compared whole."""
        found = [[each for each in leaves if _is_under(each, name)] for name in self.once_per or ()]
        is_whole = all(any(leaf.value not in (None, "") for leaf in each) for each in found)
        return [leaf for each in found for leaf in each] if is_whole else []

    def marked_in(self, leaves: list[Leaf]) -> Leaf | None:
        """Give the value beside which a warning stands, or None if the call is not checked."""
        amounts = (each for each in leaves if each.kind == Kind.AMOUNT)
        return None if self.once_per == () else next(iter(self.named_in(leaves) or amounts), None)

    def key_of(self, leaves: list[Leaf]) -> str:
        if self.marked_in(leaves) is None:
            return ""
        fixed = [each for each in leaves if not any(_is_under(each, name) for name in self.varies)]
        compared = self.named_in(leaves) or fixed
        return digest(sorted([each.pointer, _compared(each)] for each in compared))


def _is_under(leaf: Leaf, name: str) -> bool:
    return leaf.path[0] == name or f"{leaf.pointer}/".startswith(f"{pointer_for(name)}/")


def _compared(leaf: Leaf) -> Json:
    """10, 10.0 and "10.00" are one amount. Letter case and spacing make no other invoice."""
    number = money.as_decimal(leaf.value) if leaf.kind == Kind.AMOUNT else None
    return leaf.normal if number is None else str(number.normalize())
