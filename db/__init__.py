"""Tables, migrations, views and queries."""
