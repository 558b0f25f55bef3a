"""The agent's service: every tool, over MCP and REST."""
