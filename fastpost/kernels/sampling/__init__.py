"""Running moments, checksums and diagnostics of draws."""
