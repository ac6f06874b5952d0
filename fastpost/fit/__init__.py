"""What every task returns, and what is asked of it."""
