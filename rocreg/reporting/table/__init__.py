"""`table`: several fits in one table."""
