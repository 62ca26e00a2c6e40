//! The line above a reply, which may say what node gave it. It may hold a password too.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::base::connect::address;

static CLI: LazyLock<Finder> = LazyLock::new(|| Finder::new("-cli "));

/// None if the line is no prompt; inside, none if it names no node.
pub fn node_in(line: &str) -> Option<Option<String>> {
    let first = &line[..memchr::memchr(b' ', line.as_bytes()).unwrap_or(line.len())];
    // `redis-cli --cluster call` puts each node in front of its reply.
    let of_call = first.strip_suffix(':').filter(|_| line[first.len()..].starts_with(" # "));
    if let Some(prompt) = first.strip_suffix('>').or(of_call) {
        // `10.0.0.1:6379[2]>` has a database.
        let prompt =
            prompt.strip_suffix(']').and_then(|it| it.rsplit_once('[')).map_or(prompt, |it| it.0);
        return address::split(prompt).map(|(host, port)| Some(address::join(host, port)));
    }
    let (program, options) = line.split_at(CLI.find(line.as_bytes())?);
    // CLIENT LIST names the same program as a library.
    let is_command =
        (program.ends_with("redis") || program.ends_with("valkey")) && !line.starts_with("id=");
    is_command.then(|| node_in_options(options))
}

fn node_in_options(options: &str) -> Option<String> {
    let option = |name: &str| {
        let value = options.split_whitespace().skip_while(|word| *word != name).nth(1)?;
        Some(value.trim_matches(['"', '\'']))
    };
    if let Some(url) = option("-u") {
        let url = url::Url::parse(url).ok()?;
        return Some(address::join(url.host_str()?, url.port().unwrap_or(6379)));
    }
    // With neither, it is whichever host or container the command ran in.
    option("-h").or(option("-p"))?;
    let host = option("-h").unwrap_or("127.0.0.1");
    let port = option("-p").map_or(Some(6379), |port| port.parse().ok())?;
    (!host.contains('$')).then(|| address::join(host, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_give_their_node_and_nothing_else() {
        for (line, node) in [
            ("10.0.0.1:7001[2]> info", Some("10.0.0.1:7001")),
            ("ops@app1:~$ redis-cli -a secret -h cache-1 -p 7001 info", Some("cache-1:7001")),
            ("$ valkey-cli -u rediss://me:secret@cache-1 slowlog get", Some("cache-1:6379")),
            ("10.0.0.1:7001: # Server", Some("10.0.0.1:7001")),
            ("$ redis-cli -h $HOST info", None),
            ("$ kubectl exec cache-1 -- redis-cli info", None),
        ] {
            assert_eq!(node_in(line), Some(node.map(str::to_owned)), "{line}");
        }
        assert_eq!(node_in("<b> bold"), None);
    }
}
