"""The ways of reaching WhatsApp, each behind the `Backend` protocol in `base`."""
