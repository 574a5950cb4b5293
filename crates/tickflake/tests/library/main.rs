//! The library through its public interface, on real threads, clocks and files.

mod asynchronous;
mod clock_faults;
mod directory;
mod fixtures;
mod issuing;
mod known_answers;
mod layouts;
mod node_numbers;
#[cfg(feature = "serde")]
mod serde_form;
#[cfg(feature = "sqlx")]
mod sqlx_form;

mod text_forms;
