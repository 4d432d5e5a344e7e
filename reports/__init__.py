"""Report content, charts, PDF and email. Reads only the database."""
