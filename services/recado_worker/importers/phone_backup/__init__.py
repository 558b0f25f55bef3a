"""Importing the databases of WhatsApp on a phone or a Mac. They come decrypted: see `recado_core.phone_backups`."""
