//! What a log's times leave to be guessed.

use crate::base::clock::Timestamp;
use crate::evidence::logs::TimeGuess;
use crate::sources::files::text::time::{Lacks, Order, WrittenTime};

const DAY_SECONDS: f64 = 86_400.0;

#[derive(Default)]
pub struct Dating {
    lacks: Lacks,
    /// From a date that can be read in only one way.
    is_unusual_order: Option<bool>,
    /// The first and the last date that can be read in both.
    ambiguous: Option<(WrittenTime, WrittenTime)>,
}

impl Dating {
    /// Every line's date may settle the order of day and month.
    pub fn note_order(&mut self, time: WrittenTime) {
        match time.order {
            Order::Irrelevant => {}
            Order::Usual => self.is_unusual_order = Some(false),
            Order::Unusual => self.is_unusual_order = Some(true),
            Order::Ambiguous(_) => self.ambiguous.get_or_insert((time, time)).1 = time,
        }
    }

    pub fn note_error(&mut self, time: WrittenTime) {
        self.note_order(time);
        self.lacks = self.lacks.max(time.lacks);
    }

    /// Where no date settles it, the better reading is not in the file's future, has fewer days
    /// between its ends, or ends about when the file does.
    pub fn is_unusual_order(&self, file_time: Timestamp) -> bool {
        let Some((first, last)) = self.ambiguous else { return false };
        let oddness = |first: Timestamp, last: Timestamp| {
            let days_ago = file_time.seconds_since(last) / DAY_SECONDS;
            (days_ago < -1.0, last.0.abs_diff(first.0), days_ago > 2.0)
        };
        let unusual = oddness(first.in_unusual_order(), last.in_unusual_order());
        self.is_unusual_order.unwrap_or(unusual < oddness(first.at, last.at))
    }

    /// With words to follow the file's name.
    pub fn guess(&self, file_time: Timestamp) -> Option<(TimeGuess, String)> {
        let Some((_, last)) = self.ambiguous.filter(|_| self.is_unusual_order.is_none()) else {
            let guess = match self.lacks {
                Lacks::Nothing => return None,
                Lacks::Zone => TimeGuess::Zone,
                Lacks::Year => TimeGuess::Year,
                Lacks::Date => TimeGuess::Date,
            };
            return Some((guess, self.lacks.guess()?.to_owned()));
        };
        let mut dates = [last.at, last.in_unusual_order()].map(|at| at.rfc3339()[..10].to_owned());
        dates.rotate_left(usize::from(self.is_unusual_order(file_time)));
        let [taken, other] = dates;
        let zone = if self.lacks == Lacks::Nothing { "" } else { ", in UTC" };
        let words =
            format!("has an ambiguous day and month, read as {taken} and not {other}{zone}");
        Some((TimeGuess::DayAndMonth, words))
    }
}
