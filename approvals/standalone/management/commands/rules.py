from approvals.management.subcommands import rules
from approvals.standalone.management.base import StandaloneCommand


class Command(StandaloneCommand, rules.Command):
    pass
