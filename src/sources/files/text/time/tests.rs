use super::*;

const MARCH_20: Timestamp = Timestamp(1_773_976_360_000);

fn file_time() -> Timestamp {
    Timestamp::midnight(2026, 3, 20).unwrap()
}

#[test]
fn the_usual_spellings_give_the_same_instant() {
    for (line, lacks) in [
        ("2026-03-20T03:12:40.000123456Z x", Lacks::Nothing),
        ("2026-03-20T11:12:40+08:00 x", Lacks::Nothing),
        ("2026-03-20 04:12:40+01 x", Lacks::Nothing),
        ("2026-03-20 04:12:40 +0100 CET x", Lacks::Nothing),
        ("2026-03-19 22:12:40,000 -0500 x", Lacks::Nothing),
        ("2026-03-20 03:12:40 -12 left", Lacks::Zone),
        ("20260320 03:12:40 x", Lacks::Zone),
        ("redis: 2026/03/20 03:12:40 pool.go:1: x", Lacks::Zone),
        ("[GIN] 2026/03/20 - 03:12:40 | x", Lacks::Zone),
        ("[ERROR] [2026-03-20 03:12:40:000] x", Lacks::Zone),
        ("20.03.2026 03:12:40 x", Lacks::Zone),
        ("20-03-2026 03:12:40 x", Lacks::Zone),
        ("20/03/2026 03:12:40 x", Lacks::Zone),
        ("03/20/2026 03:12:40 x", Lacks::Zone),
        ("26/03/20 03:12:40 x", Lacks::Zone),
        ("[Nest] 7  - 3/20/2026, 3:12:40 AM   ERROR x", Lacks::Zone),
        ("20 Mar 2026 03:12:40 x", Lacks::Zone),
        ("20-Mar-2026 03:12:40.000 SEVERE", Lacks::Zone),
        ("Mar 20, 2026 3:12:40\u{202f}AM x", Lacks::Zone),
        ("March 20, 2026 @ 03:12:40.000 x", Lacks::Zone),
        ("Mar 19, 2026 7:12:40 PM PST x", Lacks::Nothing),
        ("10.0.0.1 - - [20/Mar/2026:03:12:40 +0000] x", Lacks::Nothing),
        ("Fri, 20 Mar 2026 03:12:40 GMT x", Lacks::Nothing),
        ("Fri Mar 20 2026 04:12:40 GMT+0100 x", Lacks::Nothing),
        ("Fri Mar 20 03:12:40 UTC 2026 x", Lacks::Nothing),
        ("Mar 20 03:12:40 app1 java[7]: x", Lacks::Year),
        ("03-20 03:12:40 x", Lacks::Year),
        ("03:12:40.000 [main] x", Lacks::Date),
        ("level=error ts=1773976360.0 msg=x", Lacks::Nothing),
        ("1773976360000,x", Lacks::Nothing),
    ] {
        let found = inside(line, file_time()).map(|time| (time.at, time.lacks));
        assert_eq!(found, Some((MARCH_20, lacks)), "{line}");
    }
}

#[test]
fn other_numbers_are_no_time() {
    for line in ["10.0.0.1:7001 x", "31.02.2026 03:12:40", "25:00:00", "1:M ready", "May 3 fail"] {
        assert_eq!(leading(line, file_time()), None, "{line}");
    }
}

#[test]
fn a_date_that_can_be_read_both_ways_gives_both() {
    let (time, _) = leading("03/04/2026 00:00:00", file_time()).unwrap();
    let dates = [Timestamp::midnight(2026, 3, 4), Timestamp::midnight(2026, 4, 3)];
    assert_eq!([Some(time.at), Some(time.in_unusual_order())], dates);
}

#[test]
fn a_collectors_time_gives_the_zone_that_the_programs_lacks() {
    let time = |text| leading(text, file_time()).map(|(time, _)| time);
    let collected = time("2026-03-20T03:12:40Z");
    assert_eq!(surer(collected, time("2026-03-20 08:42:39")), collected);
    // The collector read an old file.
    assert_eq!(surer(collected, time("2026-03-20 01:05:00")), time("2026-03-20 01:05:00"));
}
