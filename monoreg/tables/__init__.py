"""Tables from files as users save them, and back."""

from .reading import read_table
from .writing import csv_text, write_csv

__all__ = ["csv_text", "read_table", "write_csv"]
