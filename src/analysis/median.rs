//! The middle of some figures.

use itertools::Itertools;

/// Of two in the middle it is the lower, so that one high figure among two raises nothing.
pub fn median(figures: impl IntoIterator<Item = f64>) -> Option<f64> {
    let sorted = figures.into_iter().sorted_by(f64::total_cmp).collect_vec();
    sorted.get(sorted.len().checked_sub(1)? / 2).copied()
}
