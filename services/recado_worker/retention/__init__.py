"""The jobs that erase: forgetting a chat, and expiring old or disappearing messages."""
