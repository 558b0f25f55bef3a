"""What every HTTP server and client does alike."""
