"""Features and models shared by the two published methods."""
