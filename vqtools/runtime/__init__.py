"""What every layer shares: threads, progress and atomic writes."""
