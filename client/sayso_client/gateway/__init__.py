"""`sayso-mcp`: an MCP server that puts another one's tools behind Sayso. See docs/mcp.md."""
