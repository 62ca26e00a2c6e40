//! Slow-log entries. Of a command's arguments only the subcommand or the key is kept.

use crate::base::connect::address;
use crate::evidence::server::SlowEntry;

/// Commands whose first argument is a subcommand.
const CONTAINERS: &str = "acl client cluster command config debug function latency memory module \
    object pubsub script slowlog xgroup xinfo";

/// Commands whose first argument is a key, or for KEYS a pattern. Any other command's first
/// argument could be a password, a script or a value.
const KEYED: &str = "append bitcount bitfield bitpos blmove blpop brpop copy decr decrby del dump \
    exists expire expireat geoadd georadius georadiusbymember geosearch get getbit getdel getex \
    getrange getset hdel hexists hget hgetall hincrby hkeys hlen hmget hmset hrandfield hscan hset \
    hsetnx hvals incr incrby keys lindex linsert llen lmove lpop lpos lpush lrange lrem lset ltrim \
    mget mset persist pexpire pfadd pfcount pfmerge psetex pttl rename restore rpop rpoplpush \
    rpush sadd scard sdiff sdiffstore set setbit setex setnx setrange sinter sinterstore sismember \
    smembers smismember sort sort_ro spop srandmember srem sscan strlen sunion sunionstore ttl \
    type unlink xack xadd xautoclaim xclaim xdel xlen xpending xrange xrevrange xtrim zadd zcard \
    zcount zincrby zinterstore zpopmax zpopmin zrange zrangebylex zrangebyscore zrank zrem \
    zremrangebyrank zremrangebyscore zrevrange zrevrangebyscore zscan zscore zunionstore";

/// The parts of an entry, in the order in which the server gives them.
pub struct RawEntry<'a> {
    pub id: u64,
    pub epoch_s: i64,
    pub duration_us: u64,
    pub words: &'a [String],
    pub client_address: &'a str,
    pub client_name: &'a str,
}

impl RawEntry<'_> {
    pub fn without_values(&self) -> SlowEntry {
        let (command, key) = command_and_key(self.words);
        SlowEntry {
            id: self.id,
            epoch_s: self.epoch_s,
            duration_us: self.duration_us,
            command,
            key,
            arguments: argument_count(self.words),
            client_host: address::host(self.client_address).to_owned(),
            client_name: self.client_name.to_owned(),
        }
    }
}

/// The command, named as in `INFO commandstats`, and its first key if that is known.
pub fn command_and_key(words: &[String]) -> (String, Option<String>) {
    let name = words.first().map(|word| word.to_lowercase()).unwrap_or_default();
    let is_in = |names: &str| names.split(' ').any(|known| known == name);
    match words.get(1) {
        Some(second) if is_in(CONTAINERS) => (format!("{name}|{}", second.to_lowercase()), None),
        Some(second) if is_in(KEYED) => (name, Some(second.clone())),
        _ => (name, None),
    }
}

/// The server keeps 31 words of a long command, and a 32nd that counts the rest.
fn argument_count(words: &[String]) -> u64 {
    let left_out = |word: &String| {
        word.strip_prefix("... (")?.strip_suffix(" more arguments)")?.parse::<u64>().ok()
    };
    let rest = words.last().and_then(left_out).unwrap_or(1);
    (words.len() as u64).saturating_add(rest).saturating_sub(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(command: &str) -> Vec<String> {
        command.split('/').map(str::to_owned).collect()
    }

    #[test]
    fn only_keys_and_subcommands_are_kept() {
        for (command, name, key) in [
            ("SET/user:1/secret", "set", Some("user:1")),
            ("AUTH/secret", "auth", None),
            ("EVAL/return 'secret'/0", "eval", None),
            ("CONFIG/SET/requirepass/secret", "config|set", None),
            ("SOME.MODULE/secret", "some.module", None),
        ] {
            assert_eq!(command_and_key(&words(command)), (name.into(), key.map(Into::into)));
        }
    }

    #[test]
    fn arguments_that_the_server_left_out_are_counted() {
        assert_eq!(argument_count(&words("MGET/a/b")), 2);
        assert_eq!(argument_count(&words("MGET/a/... (99 more arguments)")), 100);
    }
}
