"""From the values of columns to the features that models learn from."""
