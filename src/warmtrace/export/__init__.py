"""Output files derived from the database."""
