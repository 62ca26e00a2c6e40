//! A node's INFO, as the node gave it.

use itertools::Itertools;
use ratatui::text::Span;

use crate::analysis::history::node::NodeHistory;
use crate::app::console::look::{FAINT, PLAIN};
use crate::app::console::view::matches;
use crate::app::console::widgets::Page;
use crate::base::text::printable;
use crate::evidence::server_output::info::PERCENTILES;

/// The percentiles are from the last INFO that had them.
pub fn fields<'a>(node: &'a NodeHistory, filter: &str) -> Vec<(&'a str, &'a str)> {
    let is_percentile = |(name, _): &(&str, &str)| name.starts_with(PERCENTILES);
    let latest =
        node.info.iter().flat_map(|info| info.value.fields()).filter(|it| !is_percentile(it));
    let percentiles =
        node.percentiles.iter().flat_map(|info| info.value.fields()).filter(is_percentile);
    latest
        .chain(percentiles)
        .filter(|(name, value)| matches(filter, &format!("{name}:{value}")))
        .collect()
}

pub fn page(node: &NodeHistory, filter: &str, width: u16) -> Page {
    let mut page = Page::new(width);
    let fields = fields(node, filter);
    for (name, value) in &fields {
        page.hanging(vec![Span::styled(format!("{}:", printable(name)), FAINT)], value, PLAIN);
    }
    if fields.is_empty() {
        page.text(if node.info.is_some() {
            "No line has that text."
        } else {
            "INFO has not been read."
        });
    }
    page
}

pub fn as_text(node: &NodeHistory, filter: &str) -> String {
    fields(node, filter).iter().map(|(name, value)| format!("{name}:{value}\n")).join("")
}
