"""Messages as lines of text, with their labels; and QR codes."""
