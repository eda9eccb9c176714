//! Reads the drawings back with an XML parser, and checks them against the numbers behind them.

mod awkward;
mod drawing;
mod models;
mod pages;
mod results;
mod sizes;
mod tables;
mod text;
