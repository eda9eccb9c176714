//! Tests of reading and writing files.

mod datasets;
