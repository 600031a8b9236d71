"""What the MCP gateway asks of Sayso. The gateway itself is an outside agent, in client/."""
