"""From a column of cells to the numbers, dates or words that they mean."""
