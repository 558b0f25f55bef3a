"""The durable log of what WhatsApp delivered, and its feed into Redis."""
