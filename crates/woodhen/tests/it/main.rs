//! Promises that hold of every built-in model, tried on one of each.

mod cancelling;
mod catalogue;
mod damage;
mod defaults;
mod format;
mod memory;
mod passes;
mod processes;
mod serving;
mod together;
