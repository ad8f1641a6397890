"""One command a file, with its options. Slow imports stand inside functions, so that `--help` is quick."""
