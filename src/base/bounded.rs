//! Queues that keep only their newest items.

use std::collections::VecDeque;

/// Adds to the back of a queue, and drops from its front what is beyond `most`.
pub fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    queue.drain(..(queue.len() + 1).saturating_sub(most));
    queue.push_back(item);
}
