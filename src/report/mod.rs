//! The report: one model, built from a diagnosis and rendered in each format.

mod export;
pub mod model;
pub mod processes;
mod text;

use std::path::Path;

use clap::ValueEnum;

pub use export::{Exported, export};
pub use model::Report;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Html,
    Json,
}

impl Format {
    pub fn of_file(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "markdown" => Some(Self::Markdown),
            "htm" => Some(Self::Html),
            other => Self::value_variants().iter().copied().find(|it| it.extension() == other),
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Text => "txt",
            Self::Markdown => "md",
            Self::Html => "html",
            Self::Json => "json",
        }
    }
}

impl Report {
    /// Five lines, fit for a chat.
    pub fn summary(&self) -> String {
        text::render(self).lines().take(5).map(|line| format!("{line}\n")).collect()
    }

    pub fn render(&self, format: Format) -> anyhow::Result<String> {
        Ok(match format {
            Format::Json => serde_json::to_string_pretty(self)? + "\n",
            _ => text::render(self),
        })
    }
}
