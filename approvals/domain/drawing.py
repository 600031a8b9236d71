"""Drawing a PDF or an image. It runs as a process of its own, since the file may be hostile.

`python drawing.py PAGE` reads the file, and writes that page as a JPEG. With page 0 it writes
how many pages there are, and with `text` the text of a PDF's pages.
"""

import io
import json
import subprocess
import sys
import threading
import warnings
from contextlib import suppress

MOST_PAGES = 50
_MOST_PIXELS = 50_000_000
_MOST_MEMORY = 2 * 1024**3
_SIDE = 1_600
_SECONDS = 10
_IMAGES = ("PNG", "JPEG", "GIF", "WEBP")
_OPENINGS = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF")

_at_once = threading.Semaphore(2)


def is_drawable(content: bytes) -> bool:
    return content.startswith(_OPENINGS) and (content[:4] != b"RIFF" or content[8:12] == b"WEBP")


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
    from PIL import Image, ImageOps

    warnings.simplefilter("error", Image.DecompressionBombWarning)
    Image.MAX_IMAGE_PIXELS = _MOST_PIXELS
    if content.startswith(b"%PDF-"):
        import pypdfium2

        document = pypdfium2.PdfDocument(content)
        document.init_forms()
        count, sheet = len(document), document[max(page - 1, 0)]
        image = sheet.render(scale=_SIDE / max(sheet.get_size())).to_pil()
    else:
        count, image = 1, ImageOps.exif_transpose(Image.open(io.BytesIO(content), formats=_IMAGES))
        image.thumbnail((_SIDE, _SIDE))
    if page:
        image = image.convert("RGBA")
        paper = Image.new("RGB", image.size, "white")
        paper.paste(image, mask=image)
        paper.save(drawn := io.BytesIO(), "JPEG", quality=85)
    return drawn.getvalue() if page else b"%d" % count


if __name__ == "__main__":
    _main(sys.argv[1])
