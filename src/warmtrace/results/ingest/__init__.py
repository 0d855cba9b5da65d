"""Writing a recording's tracks and images to the database."""
