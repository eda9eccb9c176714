//! Promises that hold of every built-in model, tried on one of each.

mod catalogue;
mod defaults;
mod format;
mod passes;
mod serving;
mod together;
