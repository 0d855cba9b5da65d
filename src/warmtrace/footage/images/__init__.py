"""Still image decoding and metadata."""
