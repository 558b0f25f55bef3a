"""WhatsApp's own "Export chat" files."""
