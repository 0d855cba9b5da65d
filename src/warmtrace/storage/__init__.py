"""The search database: its schema, migrations and every query."""
