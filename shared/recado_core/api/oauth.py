"""What mcp, the console and `recado doctor` agree on about OAuth."""

import secrets

SERVER_METADATA_PATH = "/.well-known/oauth-authorization-server"
RESOURCE_METADATA_PATH = "/.well-known/oauth-protected-resource"
# The only hosts that a client's metadata is fetched from. The console warns of a request that returns to any other.
KNOWN_HOSTS = ("claude.ai", "claude.com", "chatgpt.com")

_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # as RFC 8628 advises: they spell no word


def new_user_code() -> str:
    """Make the code that the consent page shows and the owner types."""
    return normalize_user_code("".join(secrets.choice(_LETTERS) for _ in range(8)))


def normalize_user_code(typed: str) -> str:
    letters = "".join(filter(str.isalnum, typed[:40].upper()))
    return f"{letters[:4]}-{letters[4:]}"
