"""The transcriber: the speech engine, put to work on the archive's audio."""
