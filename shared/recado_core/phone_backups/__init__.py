"""Opening a phone's backup: finding WhatsApp's files in it, and decrypting them.

This runs where the owner gives the key, in the command or in the console's request. The import job gets plain files,
so the key is kept nowhere, and a job that runs again does not need it.
"""
