"""Settings, sweeps, advice and stored results."""
