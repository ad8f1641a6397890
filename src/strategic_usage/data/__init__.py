"""Reading tables, encoding features and generating populations."""
