//! Arrow record batches and Parquet files for woodhen.
