import sys
from getpass import getpass
from typing import Any

from django.apps import apps
from django.core.management import CommandError, CommandParser

from approvals.accounts.actors import OPERATOR
from approvals.accounts.users import add_user
from approvals.management.base import SaysoCommand


class Command(SaysoCommand):
    help = "Create a user."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument(
            "--group",
            action="append",
            default=[],
            help="A group to join, made if need be. May be repeated. Default: reviewers.",
        )
        parser.add_argument("--admin", action="store_true", help="May see and manage everything.")
        parser.add_argument(
            "--auditor", action="store_true", help="May read everything, and change nothing."
        )
        parser.add_argument("--email", default="")
        parser.add_argument(
            "--password-stdin", action="store_true", help="Read the password from standard input."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        password = _password(from_stdin=options["password_stdin"])
        user = add_user(
            actor=OPERATOR,
            name=options["name"],
            groups=options["group"],
            admin=options["admin"],
            auditor=options["auditor"],
            email=options["email"],
            password=password,
        )
        groups = ", ".join(user.groups.order_by("name").values_list("name", flat=True))
        role = next(filter(options.get, ["admin", "auditor"]), "user")
        self.stdout.write(f"Created {role} {user}{f' in {groups}' * bool(groups)}.")
        if password is None:
            program = "sayso" if apps.is_installed("approvals.standalone") else "manage.py"
            self.stdout.write(f"They have no password. To set one: {program} changepassword {user}")


def _password(*, from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    if not sys.stdin.isatty():
        return None
    password = getpass()
    if password != getpass("Password (again): "):
        raise CommandError("The two passwords differ.")
    return password
