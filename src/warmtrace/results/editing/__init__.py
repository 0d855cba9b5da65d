"""Reviewers' actions on entries. Each is committed when it returns, and can be undone."""
