"""The settings that flags and study files spell, and the markets that they make."""
