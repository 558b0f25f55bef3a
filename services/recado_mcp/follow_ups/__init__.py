"""Who owes whom an answer, from how each direct chat ends."""
