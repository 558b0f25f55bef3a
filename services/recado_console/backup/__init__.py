"""Backups and restores, which are streamed and leave no copy behind."""
