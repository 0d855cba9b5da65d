"""Camera poses from subtitles, flight logs, photo tags and live links."""
