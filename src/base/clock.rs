//! Time. Everything else stores epoch integers, and only this module knows the calendar.

use std::ops::{Add, Sub};
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime};
use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The wall clock is read once and then advanced monotonically, so that a stepped clock can
    /// neither reorder evidence nor distort a rate.
    pub fn now() -> Self {
        static ORIGIN: LazyLock<(Timestamp, Instant)> =
            LazyLock::new(|| (Timestamp::wall_clock(), Instant::now()));
        ORIGIN.0 + ORIGIN.1.elapsed()
    }

    pub fn wall_clock() -> Self {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH);
        Self(0) + since_epoch.unwrap_or_default()
    }

    /// The start of a day in UTC, if there is such a day.
    pub fn midnight(year: i64, month: i64, day: i64) -> Option<Self> {
        let date = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?;
        Some(Self(date.and_time(NaiveTime::MIN).and_utc().timestamp_millis()))
    }

    pub fn year(self) -> i64 {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default().year().into()
    }

    pub fn seconds_since(self, earlier: Self) -> f64 {
        self.0.saturating_sub(earlier.0) as f64 / 1000.0
    }

    /// `03:12:40Z`
    pub fn time_of_day(self) -> String {
        self.format("%H:%M:%SZ")
    }

    /// `2026-12-25T03:12:40Z`
    pub fn rfc3339(self) -> String {
        self.format("%Y-%m-%dT%H:%M:%SZ")
    }

    /// `20261225-031240`
    pub fn for_file_name(self) -> String {
        self.format("%Y%m%d-%H%M%S")
    }

    fn format(self, pattern: &str) -> String {
        let time = DateTime::from_timestamp_millis(self.0).unwrap_or_default();
        time.format(pattern).to_string()
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis() as i64))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.as_millis() as i64))
    }
}
