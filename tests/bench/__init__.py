"""Measures real server processes through HTTP, beside LangGraph alone. See docs/performance.md."""
