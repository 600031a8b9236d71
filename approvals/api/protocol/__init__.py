"""LangGraph's server protocol, on the same services as the API. See docs/clients.md."""
