"""The owner's service: pages, the routes that the CLI calls, and alerts."""
