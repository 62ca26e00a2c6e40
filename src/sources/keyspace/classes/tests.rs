use std::io::Write;

use super::*;

#[track_caller]
fn assert_all(expected: ValueClass, values: &[&[u8]]) {
    for value in values {
        assert_eq!(of(value), expected, "{}", value.escape_ascii());
    }
}

#[test]
fn errors_are_known_in_each_of_their_shapes() {
    assert_all(
        HttpError,
        &[
            b"HTTP/1.1 503 Service Unavailable\r\nRetry-After: 5\r\n\r\n",
            br#"{"timestamp":"2026-01-02T03:04:05Z","status":500,"error":"Internal Server Error"}"#,
            br#"{"headers":{"a":"b"},"statusCode":"502","body":"..."#,
            br#"{"code":503,"message":"try later, the pricing service is unavailable"}"#,
            br#"a:2:{s:6:"status";i:500;s:4:"body";s:0:"";}"#,
            b"{'status_code': 429, 'text': 'slow down'}",
            br#"{"status":500,"error":"column not found"}"#,
            b"at=17 status=503 path=/",
            br#"[500,{},["Internal Server Error"]]"#,
        ],
    );
    assert_all(
        ErrorPage,
        &[
            b"<html>\r\n<head><title>502 Bad Gateway</title></head>",
            b"<!DOCTYPE html><title>shop.example | 504: Gateway time-out</title>",
            b"<?xml version=\"1.0\"?>\n<Error><Code>SlowDown</Code>",
            b"<title>Error - Shop</title>",
            b"<html><body><h1>Whitelabel Error Page</h1>",
            b"<title>We're sorry, but something went wrong (500)</title>",
            b"HTTP/1.1 200 OK\r\n\r\n<h1>Error</h1>",
        ],
    );
    assert_all(
        ErrorJson,
        &[
            br#"{"error":"pricing did not answer","request":"8f3a"}"#,
            br#"{"data":null,"errors":[{"message":"resolver failed"}]}"#,
            br#"{"status":200,"body":"{\"error\":{\"message\":\"oops\"}}"}"#,
            br#"{"success":false,"note":"pricing timeout"}"#,
            br#"{"status":"error","at":17}"#,
        ],
    );
    assert_all(
        StackTrace,
        &[
            b"java.sql.SQLException: closed\n\tat com.shop.Dao.load(Dao.java:41)\n",
            b"Traceback (most recent call last):\n  File \"app.py\", line 3",
            b"TypeError: x is undefined\n    at render (/app/page.js:10:5)",
        ],
    );
    assert_all(
        Exception,
        &[
            b"\xac\xed\x00\x05sr\x00\x1fjava.net.SocketTimeoutException\x85\x9b",
            b"\x80\x04\x95+\x00\x8c\x08builtins\x94\x8c\x0fConnectionError\x94\x93",
            br#"O:12:"PDOException":7:{s:10:"message";"#,
            br#"{"@class":"java.lang.IllegalStateException","cause":null}"#,
        ],
    );
    assert_all(
        ErrorText,
        &[
            b"Internal Server Error",
            b"500 Internal Server Error at 03:12:40",
            b"500|Internal Server Error",
            b"03:04:05 java.io.IOException: closed",
            br#"{"code":"INTERNAL_ERROR"}"#,
            b"ERROR: the origin said no",
            b"2026-01-02 03:04:05 upstream connect error or disconnect",
            br#"{"message":"Service Unavailable"}"#,
            b"\x82\xa6status\xcd\x01\xf4\xa4body\xb5Internal Server Error",
        ],
    );
}

#[test]
fn flags_and_deliberate_misses_are_no_errors() {
    assert_all(Flag, &[b"1", b"true", b"enabled", b"500", b"1767323045123", b"\x80\x04N."]);
    assert_all(
        Negative,
        &[
            b"",
            b"null",
            b"{}",
            b"__NOT_FOUND__",
            b"<nil>",
            b"404 Not Found",
            b"Error: no such user",
            b"HTTP/1.1 404 Not Found\r\n\r\n",
            br#"{"error":"not_found"}"#,
            br#"{"status":404,"error":"gone fishing"}"#,
            br#"{"error":404}"#,
            br#"{"error":"missing"}"#,
            br#"{"found":false}"#,
            b"<html><head><title>404 Not Found</title>",
            b"\xac\xed\x00\x05sr\x00+org.springframework.cache.support.NullValue\x00",
        ],
    );
}

#[test]
fn content_that_only_mentions_errors_is_ordinary() {
    assert_all(
        Json,
        &[
            br#"{"error":null,"errors":[],"err":false,"data":{"price":500}}"#,
            br#"{"errors":3,"requests":900,"status":200}"#,
            br#"{"city":"Portland","code":503}"#,
            br#"{"checks":[{"status":500,"error":"down"}]}"#,
            br#"{"title":"Internal Server Error","genre":"novel","status":"failed"}"#,
            br#"[{"status":500}]"#,
        ],
    );
    assert_all(
        Markup,
        &[
            format!("<title>How to fix a 500 Internal Server Error</title>{:300}", "").as_bytes(),
            b"<title>product:500</title><h2>503</h2>",
            b"<title>Trial - Error</title>",
            b"<title>500 Days of Summer</title>",
        ],
    );
    assert_all(
        Text,
        &[
            b"Errors are a part of life, she said",
            "\u{4f60}\u{597d}\u{4f60}\u{597d}\u{4f60}\u{597d}\u{4f60}\u{597d}\u{4f60}".as_bytes(),
        ],
    );
}

#[test]
fn compressed_values_and_hashes_are_looked_into() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    packer.write_all(b"<title>503 Service Unavailable</title>").unwrap();
    assert_eq!(of(&packer.finish().unwrap()), ErrorPage);
    let class = |fields: &[(&[u8], &[u8])]| of(&hash_as_json(fields.iter().copied()));
    assert_eq!(class(&[(b"absexp", b"-1"), (b"data", br#"{"status":500}"#)]), HttpError);
    assert_eq!(class(&[(b"name", b"Ann"), (b"error", b"")]), Json);
}

proptest::proptest! {
    #![proptest_config(crate::base::seeded::seeded())]

    #[test]
    fn no_value_makes_it_panic(start in r#"[\[{"<]?[\[\]{}"':,\\a-c5é ]{0,40}"#, rest: Vec<u8>) {
        of(start.as_bytes());
        of(&[start.as_bytes(), &rest].concat());
    }
}
