//! Training and scoring on DataFusion, against the same work on the whole table in memory.

mod cluster;
mod faults;
mod folders;
mod processes;
mod scoring;
mod tables;
