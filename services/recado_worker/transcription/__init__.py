"""The transcriber: runs the speech engine on the archive's audio."""
