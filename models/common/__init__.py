"""What both model systems share."""
