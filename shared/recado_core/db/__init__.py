"""Postgres: connections, tables (`migrations/`), and views, functions and grants (`sql/`)."""
