"""Loading graphs and advancing runs. Only the worker comes here."""
