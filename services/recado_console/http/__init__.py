"""What every request passes through: middleware, sessions, error pages and the page context."""
