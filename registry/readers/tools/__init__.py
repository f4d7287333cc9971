"""The habits of the programs that write predictions."""
