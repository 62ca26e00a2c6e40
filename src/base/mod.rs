//! What every other part uses: time, wording, consents and the way to a server. It knows no command.

pub mod bounded;
#[cfg(feature = "cli")]
pub mod children;
pub mod clock;
pub mod connect;
pub mod consent;
#[cfg(feature = "cli")]
pub mod disk;
#[cfg(feature = "cli")]
pub mod moments;
#[cfg(test)]
pub mod seeded;
pub mod text;
