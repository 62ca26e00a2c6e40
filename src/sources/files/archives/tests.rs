use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use itertools::Itertools;

use super::*;
use crate::sources::files::read_file;
use crate::sources::files::tests::gzipped;

const LOG: &[u8] = b"2026/03/01 03:12:40 get: redis: connection pool timeout\n";

type Entries<'a> = &'a [(&'a str, &'a [u8])];

fn tar_of(entries: Entries) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, content) in entries {
        let mut header = tar::Header::new_gnu();
        // The builder's own way to name an entry refuses a path that leads out.
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, *content).unwrap();
    }
    tar.into_inner().unwrap()
}

fn zip_of(entries: Entries) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut zip = rawzip::ZipArchiveWriter::new(&mut bytes);
    for (path, content) in entries {
        let file = zip.new_file(*path).compression_method(CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        writer.write_all(content).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    zip.finish().unwrap();
    bytes
}

/// Each file as `name: kind` or `name: problem`. Nothing may be left beside the archive.
fn told(archive: &[u8]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a");
    std::fs::write(&path, archive).unwrap();
    let files = read_file(&path).iter().map(Found::summary).collect_vec();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    let start = folder.path().as_os_str().len() + 1;
    let told = files.into_iter().map(|it| (it.name, it.problem.or(it.kind).unwrap()));
    told.map(|(name, words)| format!("{}: {words}", &name[start..])).collect()
}

#[test]
fn entries_are_read_by_their_content_however_they_are_packed() {
    let packed = gzipped(LOG);
    let entries: Entries =
        &[("logs/1", LOG), ("logs/._1", b"\0\x05"), ("2.gz", &packed), ("3", b"")];
    let expected = ["a/logs/1: application log", "a/2.gz: application log", "a/3: it is empty"];
    let tar = tar_of(entries);
    for archive in [zip_of(entries), gzipped(&tar), zstd::encode_all(&tar[..], 1).unwrap(), tar] {
        assert_eq!(told(&archive), expected);
    }
}

#[test]
fn a_path_is_only_a_name() {
    let archive = tar_of(&[("../out", LOG), ("/top/\x1b[2Jx", LOG)]);
    assert_eq!(told(&archive), ["a/../out: application log", "a/top/?[2Jx: application log"]);
}

#[test]
fn archives_may_be_three_deep() {
    let three = tar_of(&[("b", &zip_of(&[("c", &gzipped(&tar_of(&[("d", LOG)])))]))]);
    assert_eq!(told(&three), ["a/b/c/d: application log"]);
    assert!(told(&zip_of(&[("e", &three)]))[0].starts_with("a/e/b/c: it is an archive inside 3"));
}

#[test]
fn a_cut_archive_gives_what_came_before_and_says_so() {
    let long = LOG.repeat(100);
    let entries: Entries = &[("1", LOG), ("2", &long)];
    let of_tar = told(&tar_of(entries)[..3000]);
    assert_eq!(of_tar[..2], ["a/1: application log", "a/2: it is cut short, with its archive"]);
    assert!(told(&zip_of(entries)[..150])[0].starts_with("a: its zip is cut short"));
}

#[test]
fn what_is_past_a_limit_is_refused_before_it_is_read() {
    let names = (0..10_001).map(|number| format!(".{number}")).collect_vec();
    let many = names.iter().map(|name| (name.as_str(), &b""[..])).collect_vec();
    let mut header = tar::Header::new_gnu();
    header.set_path("large").unwrap();
    header.set_size(1 << 30);
    header.set_cksum();
    for (archive, words) in [
        (tar_of(&many), "a: it has over 10,000 entries"),
        (header.as_bytes().to_vec(), "a: it unpacks to over 600 times"),
        (zip_of(&[("1", LOG), ("META-INF/MANIFEST.MF", LOG)]), "a: it is a Java archive"),
        (zip_of(&[]), "a: it is an archive with no files"),
    ] {
        let told = told(&archive);
        assert!(told.len() == 1 && told[0].starts_with(words), "{told:?}");
    }
}
