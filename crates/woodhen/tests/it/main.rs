//! Promises that hold of every built-in model, tried on one of each.

mod catalogue;
mod format;
mod serving;
mod together;
