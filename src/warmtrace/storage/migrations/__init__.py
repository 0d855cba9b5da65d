"""One directory of migration steps per format version; see `warmtrace.storage.migration`."""
