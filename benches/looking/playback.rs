//! A cluster of any size, played back from the replies of two real nodes.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::servers::{Fleet, Server};

/// It replays a node that was flooded with CLUSTER NODES.
pub const ODD_NODE: usize = 617;
const SECONDS: usize = 120;

struct Replies {
    addresses: Vec<String>,
    /// INFO for each second, from the ordinary node and from the odd one.
    infos: [Vec<String>; 2],
    clients: String,
    settings: HashMap<String, String>,
}

/// Serves until the process ends, and returns the nodes' addresses.
pub fn serve(count: usize) -> Vec<String> {
    let fleet = Fleet::cluster(2, 0, &[]).unwrap();
    let [ordinary, odd] = &fleet.servers[..] else { unreachable!() };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let bind = |_| runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let listeners: Vec<_> = (0..count).map(bind).collect();
    let addresses: Vec<_> =
        listeners.iter().map(|it| it.local_addr().unwrap().to_string()).collect();
    let replies = Arc::new(Replies {
        addresses: addresses.clone(),
        infos: [infos(ordinary, "{b}", 0), infos(odd, "{a}", 300)],
        clients: ordinary.query("CLIENT LIST").unwrap(),
        settings: ordinary.query("CONFIG GET *").unwrap(),
    });
    for (node, listener) in listeners.into_iter().enumerate() {
        let replies = replies.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream, node, replies.clone()));
            }
        });
    }
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    addresses
}

fn infos(server: &Server, tag: &str, lookups: usize) -> Vec<String> {
    let mut second = redis::pipe();
    for number in 0..100 {
        let [text, hash, list] =
            ["text", "hash", "list"].map(|kind| format!("{tag}{kind}{number}"));
        second.set(&text, 1).get(&text).incr(&text, 1).expire(&text, 600).exists(&text);
        second.hset(&hash, "a", 1).hgetall(&hash).lpush(&list, 1).rpop(&list, None).del(&hash);
    }
    (0..lookups).for_each(|_| _ = second.cmd("CLUSTER").arg("NODES"));
    let mut connection = server.connect().unwrap();
    let info = |_| {
        second.exec(&mut connection).unwrap();
        redis::cmd("INFO").arg("all").query(&mut connection).unwrap()
    };
    (0..SECONDS).map(info).collect()
}

async fn answer(stream: TcpStream, node: usize, replies: Arc<Replies>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let (reader, mut writer) = stream.into_split();
    let (mut lines, mut infos) =
        (BufReader::new(reader).lines(), replies.infos[usize::from(node == ODD_NODE)].iter());
    let bulk = |text: &str| format!("${}\r\n{text}\r\n", text.len());
    loop {
        let mut words = Vec::new();
        for _ in 0..lines.next_line().await.ok()??[1..].parse().ok()? {
            lines.next_line().await.ok()?;
            words.push(lines.next_line().await.ok()??);
        }
        let reply = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["INFO", ..] => bulk(&infos.next()?.replacen("run_id:", &format!("run_id:{node}"), 1)),
            ["CLUSTER", "NODES"] => bulk(&view(node, &replies.addresses)),
            ["CLIENT", "LIST"] => bulk(&replies.clients),
            ["CLIENT", ..] => "+OK\r\n".to_owned(),
            ["CONFIG", "GET", name] if replies.settings.contains_key(name) => {
                format!("*2\r\n{}{}", bulk(name), bulk(&replies.settings[name]))
            }
            _ => "*0\r\n".to_owned(),
        };
        writer.write_all(reply.as_bytes()).await.ok()?;
    }
}

/// Only this reply is made up, since no real node knows so many others.
fn view(myself: usize, addresses: &[String]) -> String {
    let first_slot = |node: usize| node * 16_384 / addresses.len();
    let line = |(node, address): (usize, &String)| {
        let flags = if node == myself { "myself,master" } else { "master" };
        let slots = format!("{}-{}", first_slot(node), first_slot(node + 1) - 1);
        format!("{node:08x}{:032} {address}@1 {flags} - 0 0 {node} connected {slots}\n", 0)
    };
    addresses.iter().enumerate().map(line).collect()
}
