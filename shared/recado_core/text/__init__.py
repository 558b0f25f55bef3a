"""Plain text: escaping, folding and formatting."""
