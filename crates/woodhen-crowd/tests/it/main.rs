//! Tests of the crowd crate through its public interface.

mod agreement;
mod answers;
mod dawid_skene;
mod vote;
