"""LangGraph's own HTTP protocol, so that its clients can talk to Sayso."""
