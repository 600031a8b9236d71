"""Keeping files, once each, in the project's `sayso` storage or else in the database."""

import hashlib
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import Storage, storages
from django.utils import timezone

from approvals.db.transactions import write_transaction
from approvals.domain import drawing
from approvals.models import File, FileContent


class DatabaseStorage(Storage):
    """Every machine has these, and so does every backup."""

    def _open(self, name: str, mode: str = "rb") -> Any:
        for row in FileContent.objects.filter(name=name):
            return ContentFile(bytes(row.content), name)
        raise FileNotFoundError(name)

    @write_transaction()
    def _save(self, name: str, content: Any) -> str:
        FileContent.objects.bulk_create([FileContent(name, content.read())], ignore_conflicts=True)
        return name

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def exists(self, name: str) -> bool:
        return FileContent.objects.filter(name=name).exists()

    @write_transaction()
    def delete(self, name: str) -> None:
        FileContent.objects.filter(name=name).delete()


def storage() -> Storage:
    return storages["sayso"] if "sayso" in settings.STORAGES else DatabaseStorage()


def is_kept(digest: str) -> bool:
    return File.objects.filter(pk=digest).exists()


def pages_in(content: bytes) -> int | None:
    """This takes a moment, so call it outside any transaction."""
    return drawing.count_pages(content) if drawing.is_drawable(content) else None


def keep(content: bytes, pages: int | None) -> File:
    file = File(hashlib.sha256(content).hexdigest(), len(content), pages, timezone.now())
    if not storage().exists(file.digest):
        storage().save(file.digest, ContentFile(content))
    with write_transaction():
        File.objects.bulk_create([file], ignore_conflicts=True)
    return file


def content_of(file: File) -> bytes | None:
    """None if the storage has lost it, or holds something else under its name."""
    try:
        with storage().open(file.digest) as stored:
            content: bytes = stored.read()
    except OSError:
        return None
    return content if hashlib.sha256(content).hexdigest() == file.digest else None
