"""The Evolution API backend, for owners who already run that server. Its JSON becomes the protobufs of neonize."""
