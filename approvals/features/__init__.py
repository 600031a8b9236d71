"""Each feature is one package. The core imports none, and finds them by `approvals.registry`."""
