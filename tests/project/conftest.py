"""Someone's own Django project, made by `startproject`, with Sayso installed from its wheel."""

import re
import shutil
import socket
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest

from tests.browser.conftest import launched, window  # noqa: F401
from tests.support.processes import PASSWORD, Sayso
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
DOCS = (ROOT / "docs" / "django.md").read_text()
PREFIX = "office/sayso/"

MODELS = """
import uuid
from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, Group, PermissionsMixin
from django.db import models

class Person(AbstractBaseUser, PermissionsMixin):
    uid = models.UUIDField(primary_key=True, default=uuid.uuid4)
    address = models.EmailField(unique=True)
    is_staff = models.BooleanField(default=False)
    groups = models.ManyToManyField(Group, related_name="people", blank=True)
    people = BaseUserManager()
    USERNAME_FIELD = EMAIL_FIELD = "address"

    def __str__(self):
        return "Someone"

class Credit(models.Model):
    customer = models.TextField()
    amount = models.DecimalField(max_digits=9, decimal_places=2)
"""


class Project(Sayso):
    def __init__(self, folder, wheel):
        super().__init__(folder)
        self.command = [sys.executable, "manage.py"]
        self.env = {"PYTHONPATH": str(wheel), "PYTHONUNBUFFERED": "1"}

    def add(self, name, text):
        with (self.folder / name).open("a") as file:
            file.write("\n" + textwrap.dedent(text))

    def shell(self, code):
        prelude = "from shop.models import *; user = Person.people.get(address='ada@example.com')\n"
        return self.output("shell", "-v0", "-c", prelude + textwrap.dedent(code)).strip()

    def work(self):
        worker = self.spawn("sayso", "worker")
        self.ready(worker)
        return worker

    def serve(self, kind):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = str(probe.getsockname()[1])
        if kind == "wsgi":
            self.process = self.spawn("runserver", "--noreload", port)
        else:
            self.add(
                "mysite/urls.py",
                "from django.contrib.staticfiles.urls import urlpatterns as files\n"
                "urlpatterns += files",
            )
            uvicorn = [sys.executable, "-m", "uvicorn"]
            self.process = self.spawn("mysite.asgi:application", "--port", port, command=uvicorn)
        self.site = f"http://127.0.0.1:{port}/"
        self.url = self.site + PREFIX

        def is_up():
            assert self.process.poll() is None, self.process.log.read_text()
            with suppress(httpx.TransportError):
                return httpx.get(self.site, trust_env=False)

        eventually(is_up)

    def visit(self, name):
        client = self.enter_context(httpx.Client(base_url=self.url, trust_env=False, timeout=60))
        client.get(f"{self.site}admin/login/")
        client.event_hooks["request"] = [
            lambda request: request.headers.update({"X-CSRFToken": client.cookies["csrftoken"]})
        ]
        client.post(f"{self.site}admin/login/", data={"username": name, "password": PASSWORD})
        return client


def make(both):
    wheel, folder = both / "wheel", both / "project"
    folder.mkdir()
    build = [sys.executable, "-m", "build", "-q", "--wheel", "--no-isolation", "-o", wheel, ROOT]
    subprocess.run(build, check=True)
    with ZipFile(*wheel.glob("*.whl")) as archive:
        archive.extractall(wheel)
    (wheel / "allauth.py").write_text("raise ImportError('Only the standalone server needs this.')")
    subprocess.run([sys.executable, "-m", "django", "startproject", "mysite", folder], check=True)
    project = Project(folder, wheel)
    for_speed = "import atexit, gc; gc.set_threshold(50_000, 2, 2); atexit.register(gc.freeze)"
    project.add("mysite/settings.py", for_speed)
    project.output("startapp", "shop")
    project.add("shop/models.py", MODELS)
    project.add("mysite/settings.py", 'INSTALLED_APPS += ["shop"]\nAUTH_USER_MODEL = "shop.Person"')
    project.output("makemigrations", "shop")
    for name, text in re.findall(r"(?:Add to|as) `(\S+)`[^`]*:\n\n```\w+\n(.*?)```", DOCS, re.S):
        project.add(name, text)
    project.output("migrate")
    people = f"""
        from shop.models import Person
        for name in ("ada", "bo"):
            user = Person(address=name + "@example.com", is_staff=True, is_superuser=name == "ada")
            user.set_password({PASSWORD!r})
            user.save()
    """
    project.output("shell", "-c", textwrap.dedent(people))


@pytest.fixture
def browser():
    with launched() as started:
        yield started


@pytest.fixture
def project(once, tmp_path):
    both = once("own-project", make)
    with Project(shutil.copytree(both / "project", tmp_path / "project"), both / "wheel") as made:
        yield made
