//! Many workers' answers into one label for each item, for [woodhen](https://docs.rs/woodhen).
//!
//! An [`Aggregator`] turns [`Answers`] into a [`Consensus`], which says how sure each label is and how
//! good each worker is.
//!
//! ```
//! use woodhen_crowd::{Aggregator, Answers, DawidSkene};
//!
//! let answers = Answers::from_triples([
//!     ("photo 1", "ann", "dog"), ("photo 1", "bo", "dog"), ("photo 1", "cy", "cat"),
//!     ("photo 2", "ann", "cat"), ("photo 2", "bo", "cat"), ("photo 2", "cy", "cat"),
//! ])?;
//! let consensus = DawidSkene::new().aggregate(&answers)?;
//! assert_eq!(consensus.label_of("photo 1"), Some("dog"));
//! # Ok::<(), woodhen_core::Error>(())
//! ```

mod agreement;
mod answers;
mod consensus;
mod dawid_skene;
mod gold;
mod simulate;
mod vote;
mod votes;
mod worker;

pub use agreement::Scale;
pub use answers::{Answers, Repeats};
pub use consensus::{Consensus, Item};
pub use dawid_skene::DawidSkene;
pub use simulate::{Simulated, Simulation};
pub use vote::{GoldWeighted, MajorityVote};
use woodhen_core::Result;
pub use worker::{Worker, WorkerType};

/// What most programs need from this crate.
pub mod prelude {
    pub use crate::{Aggregator, Answers, DawidSkene, GoldWeighted, MajorityVote};
}

/// A way to turn answers into one label for each item.
pub trait Aggregator {
    /// Labels every item that has an answer. The order of the answers does not matter.
    fn aggregate(&self, answers: &Answers) -> Result<Consensus>;
}
