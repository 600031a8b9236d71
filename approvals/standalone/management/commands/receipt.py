from approvals.features.receipts import command as receipt
from approvals.standalone.management.base import StandaloneCommand


class Command(receipt.Command):
    suppressed_base_arguments = StandaloneCommand.suppressed_base_arguments
