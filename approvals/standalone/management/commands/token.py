from approvals.management.subcommands import token
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, token.Command):
    pass
