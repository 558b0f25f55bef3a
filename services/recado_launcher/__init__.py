"""How Recado starts: setup, and the whole stack without Docker."""
