"""Settings from the environment, and the owner's preferences."""
