"""Exports, which are sent as they are written. In a spreadsheet, text stays text."""

import csv
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from decimal import Decimal
from functools import partial
from itertools import islice
from tempfile import TemporaryFile
from types import SimpleNamespace
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils import timezone

Cell = str | Decimal | datetime | None
Rows = Iterable[Sequence[Cell]]

MOST_ROWS_IN_A_SHEET = 1_048_575
_LINES_AT_ONCE = 100
"""Handing each line to the server takes longer than writing it."""
_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def download(request: HttpRequest, name: str, chunks: Iterator[bytes]) -> Any:
    chunks = chunks if request.method == "GET" else iter(())
    return StreamingHttpResponse(
        _asynchronously(chunks) if isinstance(request, ASGIRequest) else chunks,
        content_type=_TYPES[name.rpartition(".")[2]],
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def as_lines(lines: Iterator[str]) -> Iterator[bytes]:
    while batch := "".join(islice(lines, _LINES_AT_ONCE)):
        yield batch.encode()


def as_csv(rows: Rows) -> Iterator[bytes]:
    yield "\ufeff".encode()  # Without the mark, Excel misreads UTF-8.
    yield from as_lines(_lines(rows))


def as_xlsx(sheets: Mapping[str, tuple[Sequence[int], Rows]]) -> Iterator[bytes]:
    """Each sheet has its columns' widths, and rows of which the first is the heading."""
    from xlsxwriter import Workbook

    with TemporaryFile() as file:
        with Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
            for name, (widths, rows) in sheets.items():
                _fill(book, book.add_worksheet(name), widths, rows)
        file.seek(0)
        yield from iter(partial(file.read, 2**16), b"")


async def _asynchronously(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django would read a plain iterator whole before it sent anything."""
    while chunk := await sync_to_async(lambda: next(chunks, b""))():
        yield chunk


def _lines(rows: Rows) -> Iterator[str]:
    zone = timezone.get_current_timezone()
    writer = csv.writer(SimpleNamespace(write=str), quoting=csv.QUOTE_ALL)  # It returns each line.
    return (writer.writerow([_as_text(cell, zone) for cell in row]) for row in rows)


def _as_text(cell: Cell, zone: tzinfo) -> str:
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    if isinstance(cell, datetime):
        return cell.astimezone(zone).isoformat(" ", "seconds")
    return f"'{cell}" if cell and cell.lstrip().startswith(("=", "+", "-", "@")) else cell or ""


def _fill(book: Any, sheet: Any, widths: Sequence[int], rows: Rows) -> None:
    heading, moment = (
        book.add_format({"bold": True}),
        book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
    )
    amounts = [book.add_format({"num_format": f"#,##0.{'0' * n}".rstrip(".")}) for n in range(16)]
    for column, width in enumerate(widths):
        sheet.set_column(column, column, width)
    sheet.freeze_panes(1, 0)
    zone = timezone.get_current_timezone()
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            if isinstance(cell, datetime):
                sheet.write_datetime(number, column, timezone.make_naive(cell, zone), moment)
            elif (
                isinstance(cell, Decimal) and Decimal(f"{cell:.15g}") == cell
            ):  # All that Excel keeps.
                places = len(f"{cell:f}".partition(".")[2][:15])
                sheet.write_number(number, column, float(cell), amounts[places])
            elif cell:
                # XlsxWriter would take text between these tags for XML of its own.
                text = (f"{cell:f}" if isinstance(cell, Decimal) else cell)[:32_000]
                text += " " * text.endswith("</r>")
                sheet.write_string(number, column, text, None if number else heading)
