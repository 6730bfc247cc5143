"""What is stored: the ledger, its events, and the tables that they point to."""
