from approvals.management.subcommands import erase
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, erase.Command):
    pass
