"""The contracts between services: models, and a client where two services call the same one."""
