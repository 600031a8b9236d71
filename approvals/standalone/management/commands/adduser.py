from approvals.management.subcommands import adduser
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, adduser.Command):
    pass
