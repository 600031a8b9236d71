"""Drawing a PDF or an image. It runs as a process of its own, since the file may be hostile.

`python drawing.py PAGE` reads the file, and writes that page as a JPEG. With page 0 it writes
how many pages there are, and with `text` the text of a PDF's pages.
"""

import io
import json
import re
import subprocess
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PAGES = 50
_MOST_PIXELS, _MOST_DECODED = 250_000_000, 120_000_000
"""Phones take 200 million. A JPEG can be decoded at an eighth of its size, and nothing else can."""
_MOST_MEMORY = 2 * 1024**3
_SIDE = 1_600
_SECONDS = 10
_IMAGES = ("PNG", "JPEG", "GIF", "WEBP")
_OPENINGS = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")
# Readers skip anything before the header. But then a ZIP file could pass for the PDF inside it.
_PDF = re.compile(rb"(?:\xef\xbb\xbf|[\s\0]){0,300}%PDF-")

_at_once = threading.Semaphore(2)


def is_pdf(content: bytes) -> bool:
    return bool(_PDF.match(content))


def is_drawable(content: bytes) -> bool:
    is_other_riff = content[:4] == b"RIFF" and content[8:12] != b"WEBP"
    return is_pdf(content) or (content.startswith(_OPENINGS) and not is_other_riff)


def count_pages(content: bytes) -> int:
    """0 if it is damaged, locked, or too much to draw."""
    return int(draw(content, 0) or 0)


def draw(content: bytes, page: int) -> bytes:
    """Empty if it cannot be drawn."""
    return _in_a_process(content, str(page))


def text_of(pdf: bytes) -> list[str]:
    """Give each page's. There are none if it cannot be read."""
    pages: list[str] = json.loads(_in_a_process(pdf, "text") or "[]")
    return pages


def _in_a_process(content: bytes, task: str) -> bytes:
    with _at_once, suppress(subprocess.SubprocessError):
        command = [sys.executable, "-P", __file__, task]
        return subprocess.run(
            command, input=content, capture_output=True, check=True, timeout=_SECONDS
        ).stdout
    return b""


def _main(task: str) -> None:
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    content = sys.stdin.buffer.read()
    sys.stdout.buffer.write(_text(content) if task == "text" else _drawn(content, int(task)))


def _text(pdf: bytes) -> bytes:
    import pypdfium2

    pages = pypdfium2.PdfDocument(pdf)
    return json.dumps([page.get_textpage().get_text_bounded() for page in pages]).encode()


def _drawn(content: bytes, page: int) -> bytes:
    from PIL import Image

    if is_pdf(content):
        import pypdfium2

        document = pypdfium2.PdfDocument(content)
        document.init_forms()
        count, sheet = len(document), document[max(page - 1, 0)]
        image = sheet.render(scale=_SIDE / max(sheet.get_size())).to_pil()
    else:
        count, image = 1, _thumbnail(content)
    if not page:
        return b"%d" % count
    image, drawn = image.convert("RGBA"), io.BytesIO()
    paper = Image.new("RGB", image.size, "white")
    paper.paste(image, mask=image)
    paper.save(drawn, "JPEG", quality=85)
    return drawn.getvalue()


def _thumbnail(content: bytes) -> "Image":
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = _MOST_PIXELS
    image: Image.Image = Image.open(io.BytesIO(content), formats=_IMAGES)
    pixels = image.width * image.height
    image.draft(None, (_SIDE, _SIDE))
    if pixels > _MOST_PIXELS or image.width * image.height > _MOST_DECODED:
        raise ValueError("It has too many pixels.")
    if image.mode.startswith("I"):  # Converting 16 bits would clip all but the darkest to white.
        image = image.point(lambda level: level / 257).convert("L")
        image.info.pop("transparency", None)
    elif image.mode in ("1", "P"):  # These are shrunk by dropping pixels, and thin lines with them.
        image = image.convert("RGBA" if image.mode == "P" else "L")
    image.thumbnail((_SIDE, _SIDE))
    return ImageOps.exif_transpose(image)


if __name__ == "__main__":
    _main(sys.argv[1])
