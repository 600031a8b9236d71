"""The demo: sample data, one-click sign-in, and a look at the mail and the ledger."""
