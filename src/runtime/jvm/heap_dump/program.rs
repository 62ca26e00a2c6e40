//! Which program was dumped, and which client libraries it had loaded.

use std::sync::LazyLock;

use regex::Regex;

use super::objects::Heap;
use super::pools::POOL;
use crate::evidence::process::{Identity, Library};

/// Each library's artifact id, and a class that it always loads.
const LIBRARIES: [(&str, &str); 6] = [
    ("jedis", "redis/clients/jedis/Connection"),
    ("lettuce-core", "io/lettuce/core/AbstractRedisClient"),
    ("redisson", "org/redisson/Redisson"),
    ("spring-data-redis", "org/springframework/data/redis/connection/RedisConnectionFactory"),
    ("spring-boot", "org/springframework/boot/SpringApplication"),
    ("commons-pool2", POOL),
];

static JAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"/([a-z][a-z0-9-]*?)-([0-9][0-9A-Za-z.-]{0,30})\.jar(?:!/)?$")
        .expect("the pattern is valid")
});

pub fn identity<'h>(heap: &'h Heap<'h>) -> Identity {
    let main_class = heap.static_reference("sun/launcher/LauncherHelper", "appClass");
    let name = String::from_utf8_lossy(heap.class_name(main_class.unwrap_or_default()));
    let versions = [
        ("java/lang/VersionProps", "VERSION"),
        ("java/lang/VersionProps", "java_version"),
        ("sun/misc/Version", "java_version"),
    ];
    let version = versions
        .into_iter()
        .find_map(|(class, field)| heap.object(heap.static_reference(class, field)?)?.text());
    Identity {
        name: if name.is_empty() { "java".to_owned() } else { name.replace('/', ".") },
        runtime: version.map(|version| format!("JVM {version}")),
        ..Identity::default()
    }
}

pub fn libraries<'h>(heap: &'h Heap<'h>) -> Vec<Library> {
    let loaded = LIBRARIES.into_iter().filter_map(|(name, class)| Some((name, heap.class(class)?)));
    let library = |(name, class): (&str, &super::format::ClassEntry)| {
        let jar = || heap.object(class.protection_domain)?.get("codesource.location.path")?.text();
        let version = jar().and_then(|path| {
            let (_, [artifact, version]) = JAR.captures(&path)?.extract();
            (artifact == name).then(|| version.to_owned())
        });
        Library { name: name.to_owned(), version }
    };
    loaded.map(library).collect()
}
