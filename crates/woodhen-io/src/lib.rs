//! Files to and from a [`Dataset`](woodhen_core::Dataset), for [woodhen](https://docs.rs/woodhen).
