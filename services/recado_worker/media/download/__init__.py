"""Getting an attachment's bytes from WhatsApp, with no session: the message's key is all it takes."""
