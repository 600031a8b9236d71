"""A routing table, as it is pasted from a spreadsheet: a value, and then its groups."""

import csv
import io
import re
from collections.abc import Collection

from approvals.domain.text import squeezed
from approvals.policy.rule import MAX_ROUTES, Route
from sayso_client.shared.language import gettext as _

_SEPARATORS = "\t;,"


def write_table(route: Route) -> str:
    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerows((key, ", ".join(groups)) for key, groups in route.to.items())
    return text.getvalue()


def read_table(text: str, field: str, groups: Collection[str]) -> dict[str, list[str]]:
    """Raise ValueError, naming the line. Only groups that exist are taken, so a typo shows."""
    known = {squeezed(name): name for name in groups}
    table: dict[str, list[str]] = {}
    first_seen: dict[str, tuple[int, set[str]]] = {}
    for index, (number, (key, *cells)) in enumerate(_rows(text)):
        names = [name for cell in cells for name in re.split("[,;]", cell) if squeezed(name)]
        unknown = [name.strip() for name in names if squeezed(name) not in known]
        if index == 0 and unknown and _letters(key) == _letters(field.rpartition(".")[2]):
            continue  # The heading.
        if unknown:
            words = _("Line {line}: there is no group named “{group}”.")
            hint = _("Add it on the People page or, if this is a heading, delete the line.")
            raise ValueError(f"{words.format(line=number, group=unknown[0][:150])} {hint}")
        if not (squeezed(key) and names):
            words = _(
                "Line {line}: give a value and then its group, with a tab or a comma between."
            )
            raise ValueError(words.format(line=number))
        named = list(dict.fromkeys(known[squeezed(name)] for name in names))
        line, earlier = first_seen.setdefault(squeezed(key), (number, set(named)))
        if earlier != set(named):
            words = _("Lines {first} and {second} send the same value to different groups.")
            raise ValueError(words.format(first=line, second=number))
        if line == number:
            table[" ".join(key.split())] = named
        if len(table) > MAX_ROUTES:
            raise ValueError(_("A table may have at most {most} rows.").format(most=MAX_ROUTES))
    return table


def _rows(text: str) -> list[tuple[int, list[str]]]:
    """A typed line may stand among pasted ones, so each has its own separator."""
    rows = []
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        if line.count('"') % 2 and re.search(r'(^|[\t;,])"[^"]*$', line):
            words = _("Line {line}: a cell goes on in the next line. Remove its line break.")
            raise ValueError(words.format(line=number))
        separator = next((each for each in _SEPARATORS if each in line), "\t")
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error as error:
            raise ValueError(_("Line {line} cannot be read.").format(line=number)) from error
        if squeezed("".join(cells)):
            rows.append((number, cells))
    return rows


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", squeezed(name))
