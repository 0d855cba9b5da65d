"""From tracks to entries: recording, clustering and reviewing them."""
