"""The warehouse: a copy of the lake's reports in SQLite or MySQL, for dashboards."""
