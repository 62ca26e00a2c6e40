//! The size of the application that a run imitates.

pub const MOST_KEYS_PER_CALL: usize = 10_000;
const MOST_CALLERS: usize = 2_000;

/// What a diagnosis, or the user, knows about the application.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    pub batch_size: Option<usize>,
    pub pool_size: Option<usize>,
    pub threads: Option<usize>,
    /// Its client waits for each slot's MGET before it sends the next.
    pub sequential: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub callers: usize,
    pub batch_size: usize,
    /// The connections that the faulty pattern opens to each node.
    pub pool_size: usize,
    pub sequential: bool,
}

impl Shape {
    /// A figure counts only where the pattern has more than one of that thing by default.
    pub fn with(self, figures: Figures) -> Self {
        let chosen = |default, figure: Option<usize>| {
            figure.filter(|_| default > 1).unwrap_or(default).max(1)
        };
        Self {
            callers: figures.threads.unwrap_or(self.callers).max(1),
            batch_size: chosen(self.batch_size, figures.batch_size),
            pool_size: chosen(self.pool_size, figures.pool_size),
            sequential: figures.sequential,
        }
    }

    /// Callers and pools shrink together, since their ratio decides whether pools can deadlock.
    pub fn at_most(self, callers: usize, pool_size: usize) -> Self {
        let share = |most: usize, wanted: usize| most as f64 / wanted as f64;
        let share =
            share(callers.min(MOST_CALLERS), self.callers).min(share(pool_size, self.pool_size));
        let scaled = |wanted: usize| ((wanted as f64 * share.min(1.0)).round() as usize).max(1);
        Self {
            callers: scaled(self.callers),
            pool_size: scaled(self.pool_size),
            batch_size: self.batch_size.min(MOST_KEYS_PER_CALL),
            ..self
        }
    }
}
