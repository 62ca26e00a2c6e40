//! How soon a running console answers a key.

use std::time::{Duration, Instant};

use crate::pty::Console;
use crate::servers::PATIENCE;

/// From a key to the whole of the view that it opens.
#[derive(Default)]
pub struct KeyTimes(Vec<Duration>);

impl KeyTimes {
    /// Switches between the findings and the table of nodes, at moments that fall anywhere in a round.
    pub fn measure_for(&mut self, console: &mut Console, span: Duration) {
        let end = Instant::now() + span;
        while Instant::now() < end {
            for (key, text) in [("2", "rising or falling"), ("1", "Not checked")] {
                std::thread::sleep(Duration::from_millis(fastrand::u64(50..250)));
                let pressed = Instant::now();
                console.press(key);
                while !console.shows(text) {
                    assert!(pressed.elapsed() < PATIENCE, "{}", console.screen());
                    std::thread::sleep(Duration::from_millis(1));
                }
                self.0.push(pressed.elapsed());
            }
        }
    }

    pub fn summary(mut self) -> String {
        self.0.sort();
        let at = |share: f64| self.0[((self.0.len() - 1) as f64 * share) as usize];
        let (count, median, most, slowest) = (self.0.len(), at(0.5), at(0.99), at(1.0));
        format!("{count} keys: median {median:.0?}, 99% within {most:.0?}, slowest {slowest:.0?}")
    }
}
