"""What one would write instead of ebbline. Each prints totals to compare, and publishes nothing."""
