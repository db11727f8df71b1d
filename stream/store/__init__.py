"""The rolling Parquet store."""
