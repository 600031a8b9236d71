from approvals.management.subcommands import receipt
from approvals.standalone.management.base import StandaloneCommand


class Command(receipt.Command):
    suppressed_base_arguments = StandaloneCommand.suppressed_base_arguments
