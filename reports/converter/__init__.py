"""A converter's pages of both reports."""
