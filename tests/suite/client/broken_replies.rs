//! A stand-in server says what no real one would, or hangs up at the worst moment.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use rediag::client::{Client, Command, ErrorKind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::servers::PATIENCE;

/// Gives each request the next answer, and hangs up after one that does not end in a line break.
/// It returns a client of that server, and the requests that came.
async fn scripted(answers: &[&'static str]) -> (Client, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let requests = Arc::<Mutex<Vec<String>>>::default();
    let (seen, mut answers) = (requests.clone(), VecDeque::from(answers.to_vec()));
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let _ = serve(socket, &mut answers, &seen).await;
        }
    });
    let client = Client::builder(&address).timeout(PATIENCE).reply_limit(1000).connect().await;
    (client.unwrap(), requests)
}

/// The client may look the topology up at any time, so HELLO is answered outside the script.
async fn serve(
    mut socket: TcpStream,
    answers: &mut VecDeque<&str>,
    seen: &Mutex<Vec<String>>,
) -> Option<()> {
    let mut buffer = [0; 4096];
    loop {
        let length = socket.read(&mut buffer).await.ok().filter(|length| *length > 0)?;
        let text = String::from_utf8_lossy(&buffer[..length])
            .replace("*2\r\n$5\r\nHELLO\r\n$1\r\n2\r\n", "|HELLO|");
        for request in text.split('|').filter(|request| !request.is_empty()) {
            seen.lock().unwrap().push(request.to_owned());
            let answer = if request == "HELLO" {
                "*2\r\n+mode\r\n+standalone\r\n"
            } else {
                answers.pop_front()?
            };
            socket.write_all(answer.as_bytes()).await.ok().filter(|()| answer.ends_with('\n'))?;
        }
    }
}

#[tokio::test]
async fn a_broken_or_oversized_reply_is_an_error_and_the_next_call_works() {
    for broken in [
        "HTTP/1.1 400 Bad Request\r\n",
        "$3\r\nabcdef\r\n",
        "$-7\r\n",
        "$1001\r\n",
        "$99999999999999999999999999999\r\n",
        "$18446744073709551615\r\n",
        "*18446744073709551615\r\n",
        ":x\r\n",
        "+no carriage return\n",
        ":1\r\n",
    ] {
        let (client, _) = scripted(&[broken, "$2\r\nok\r\n"]).await;
        assert_eq!(client.get("a").await.unwrap_err().kind(), ErrorKind::Protocol, "{broken}");
        assert_eq!(client.get("a").await, Ok(Some("ok".into())), "{broken}");
    }
}

#[tokio::test]
async fn only_a_repeatable_command_is_sent_again_after_a_lost_reply() {
    let (client, requests) = scripted(&[":", "$5\r\nhal", "$5\r\nwhole\r\n"]).await;
    let error = client.run(&Command::new("INCR").key("a")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionLost);
    assert!(error.may_have_been_applied());
    assert_eq!(client.get_many(&["a"]).await, Ok(vec![Some("whole".into())]));
    let names = ["INCR", "GET"].map(|name| requests.lock().unwrap().concat().matches(name).count());
    assert_eq!(names, [1, 2]);
}

#[tokio::test]
async fn a_refused_write_is_not_repeated_behind_a_later_one_to_its_key() {
    let (client, requests) = scripted(&["-LOADING\r\n-LOADING\r\n+OK\r\n", "+OK\r\n"]).await;
    let writes = [Command::set("a", "old"), Command::set("b", "b"), Command::set("a", "new")];
    let outcomes = client.pipeline(&writes).await;
    assert_eq!(outcomes[0].as_ref().unwrap_err().kind(), ErrorKind::Unavailable);
    assert!(outcomes[1].is_ok() && outcomes[2].is_ok());
    assert_eq!(requests.lock().unwrap().concat().matches("old").count(), 1);
}
