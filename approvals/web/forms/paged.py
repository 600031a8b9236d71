"""A schema form that shows one page of each long list, and carries what was typed on the others."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.utils.text import slugify
from django.utils.translation import gettext as _

from approvals.domain.errors import Invalid, Path
from approvals.web.forms.schema import SchemaForm, Section, as_browsers_send
from approvals.web.forms.slots import Item, Slot
from approvals.web.row_pages import PREFIX, RowPage, name_for
from sayso_client.shared import schemas, values
from sayso_client.shared.values import Json, JsonObject

_MOST_ROWS = 20
_MOST_FIELDS = 120
"""Of one list on one page, so wide rows come fewer at a time."""
_ROW_FIELD = re.compile(rf"({PREFIX}\w+)-(\d{{1,9}})(?:-|$)")


class PagedForm(SchemaForm):
    """Has fields for the rows on its pages and for those that were typed in. The rest stay as is.

    Rows typed in on other pages travel in one hidden field, as Django limits a request's fields.
    """

    def __init__(
        self, data: Any, *, schema: JsonObject | None, value: Json, label: str = ""
    ) -> None:
        self.sent = data
        self.pages: dict[Path, RowPage] = {}
        self._paged_fields = 0
        self._typed = {} if data is None else _with_carried(data)
        super().__init__(data, schema=schema, value=value, label=label)
        with_rows = {item.path[:-1] for item in self._removals}
        self.pages = {path: page for path, page in self.pages.items() if path in with_rows}
        if self.is_bound:
            unsent = {n: s.control.text for n, s in self.slots.items() if self._page_of(s.item)}
            self.data = unsent | self._typed

    def sections(self) -> Iterator[Section]:
        return (section for section in super().sections() if self._is_shown(section))

    def edges(self) -> Iterator[tuple[RowPage | None, Section, RowPage | None]]:
        """Give each section between the pagers that go before and after it, if any."""
        sections = list(self.sections())
        pages = [None, *(self._page_of(item) for item, *_rest in sections), None]
        for section, before, page, after in zip(
            sections, pages, pages[1:], pages[2:], strict=False
        ):
            yield (page if page != before else None), section, (page if page != after else None)

    def carried(self) -> str:
        """Give all that is in the rows which were changed and are not shown."""
        typed: dict[str, str] = {}
        for section in super().sections():
            _item, fields, _is_used = section
            if not self._is_shown(section) and any(self._is_changed(f.name) for f in fields):
                typed |= {f.name: self.data[f.name] for f in fields if f.name in self.data}
        return values.dumps(typed)

    def _is_changed(self, name: str) -> bool:
        shown = self.slots[name].control.text if name in self.slots else ""
        return as_browsers_send(self.data.get(name, "")) != as_browsers_send(shown)

    def _is_shown(self, section: Section) -> bool:
        """A row with a mistake stays in view, whichever page is turned to."""
        item, fields, _is_used = section
        page = self._page_of(item)
        is_elsewhere = item and page and item.path[-1] not in page.places
        return not is_elsewhere or any(field.errors for field in fields)

    def _places(self, path: Path, shape: JsonObject, items: list[JsonObject]) -> Iterable[int]:
        if len(items) <= _MOST_ROWS:
            return range(len(items))
        width = max(len(schemas.properties(shape)), *map(_width, items))
        size = min(max(_MOST_FIELDS // width, 1), _MOST_ROWS)
        page = self.pages[path] = RowPage.asked_for(self._typed, name_for(path), len(items), size)
        self._paged_fields += size * width
        found = filter(None, map(_ROW_FIELD.match, self._typed))
        typed_in = {int(each[2]) for each in found if each[1] == page.name}
        return sorted({*page.places, *(place for place in typed_in if place < len(items))})

    def _size(self, slots: list[Slot]) -> int:
        """Count each page at its widest, or turning a page could make the form one box of JSON."""
        return self._paged_fields + sum(not self._page_of(slot.item) for slot in slots)

    def _field_name(self, slot: Slot) -> str:
        if slot.item and self._page_of(slot.item):
            within = "-".join(map(str, slot.path[len(slot.item.path) :]))
            return f"{self._removal_name(slot.item)}-{slugify(within)}"
        return super()._field_name(slot)

    def _removal_name(self, item: Item) -> str:
        if page := self._page_of(item):
            return f"{page.name}-{item.path[-1]}"
        return f"remove-{sum(not self._page_of(each) for each in self._removals)}"

    def _page_of(self, item: Item | None) -> RowPage | None:
        return self.pages.get(item.path[:-1]) if item and not item.is_spare else None


def _with_carried(data: Mapping[str, Any]) -> dict[str, str]:
    try:
        carried = values.loads(data.get("carried") or "{}")
    except ValueError:
        carried = None
    if not (isinstance(carried, dict) and all(type(each) is str for each in carried.values())):
        raise Invalid.field("args", _("What you typed on the other pages cannot be read."))
    return carried | {name: data[name] for name in data if name != "carried"}


def _width(value: Json) -> int:
    return max(sum(map(_width, value.values())), 1) if isinstance(value, dict) else 1
