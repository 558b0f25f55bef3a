"""Finding messages by their words or their time."""
