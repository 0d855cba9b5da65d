"""Reading files, memory cards and streams as timestamped frames."""
