//! The report: one model, built from a diagnosis and rendered in each format.
//!
//! JSON is the model itself. For people it first becomes a document, which each format lays out.

mod document;
mod export;
pub mod keys;
mod model;
mod render;
mod summary;
pub mod verification;

use std::path::Path;

use clap::ValueEnum;
use serde::Serialize;

use crate::base::text::{printable, steers};
use document::{Detail, Document};

pub use export::export;
pub use model::{Report, ReportedFinding, Utc};

const JSON_FORMAT: u32 = 1;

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
        self.summary_lines().join("\n")
    }

    /// As the text report opens.
    pub fn wrapped_summary(&self) -> String {
        render::text::facts("", &summary::labelled(self)).join("\n")
    }

    pub fn render(&self, format: Format) -> anyhow::Result<String> {
        Ok(match format {
            Format::Text => render::text::render(&Document::of(self, Detail::Brief)),
            Format::Markdown => render::markdown::render(&Document::of(self, Detail::Full)),
            Format::Html => render::html::render(&Document::of(self, Detail::Full)),
            Format::Json => self.json()?,
        })
    }

    fn summary_lines(&self) -> Vec<String> {
        let lines = summary::labelled(self).into_iter();
        lines.map(|(label, text)| printable(&format!("{label}: {text}"))).collect()
    }

    fn json(&self) -> serde_json::Result<String> {
        #[derive(Serialize)]
        struct Json<'a> {
            format: u32,
            summary: Vec<String>,
            #[serde(flatten)]
            report: &'a Report,
        }
        let json = Json { format: JSON_FORMAT, summary: self.summary_lines(), report: self };
        Ok(harmless_json(&serde_json::to_string_pretty(&json)?))
    }
}

/// With a line break at its end. JSON need not escape all that can steer a terminal, but it may.
pub fn harmless_json(json: &str) -> String {
    let mut text = String::new();
    for character in json.chars() {
        match character != '\n' && steers(character) {
            true => text += &format!("\\u{:04x}", character as u32),
            false => text.push(character),
        }
    }
    text + "\n"
}
