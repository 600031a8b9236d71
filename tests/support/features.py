"""What the core's tests also look at, as long as its feature is installed."""

from approvals.registry import FEATURES

RECEIPT = ["receipt/"] * ("receipts" in FEATURES)
