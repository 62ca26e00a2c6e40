//! The password, and where it comes from.

use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use secrecy::SecretString;
use tokio::process::Command;
use tokio::sync::Mutex;

/// Many nodes refuse an expired token together, and one new token serves them all.
const LEAST_TOKEN_AGE: Duration = Duration::from_secs(2);
const COMMAND_TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub enum Password {
    None,
    Fixed(SecretString),
    /// A shell command that prints it.
    Command(String),
}

#[derive(Clone, Debug)]
pub struct Credentials {
    pub user: Option<String>,
    pub password: SecretString,
}

pub struct Source {
    user: Option<String>,
    password: Password,
    token: Mutex<Option<(Instant, Result<SecretString, String>)>>,
}

impl Source {
    pub fn new(user: Option<String>, password: Password) -> Self {
        Self { user, password, token: Mutex::default() }
    }

    pub async fn current(&self) -> io::Result<Option<Credentials>> {
        let password = match &self.password {
            Password::None => return Ok(None),
            Password::Fixed(password) => password.clone(),
            Password::Command(command) => self.token(command).await?,
        };
        Ok(Some(Credentials { user: self.user.clone(), password }))
    }

    pub async fn expire(&self) {
        self.token.lock().await.take_if(|(fetched, _)| fetched.elapsed() >= LEAST_TOKEN_AGE);
    }

    async fn token(&self, command: &str) -> io::Result<SecretString> {
        let mut token = self.token.lock().await;
        token.take_if(|(fetched, result)| result.is_err() && fetched.elapsed() >= LEAST_TOKEN_AGE);
        let (_, result) = match &mut *token {
            Some(cached) => cached,
            empty => {
                let result = run(command).await;
                empty.insert((Instant::now(), result))
            }
        };
        result.clone().map_err(|why| io::Error::other(format!("the password command {why}")))
    }
}

async fn run(command: &str) -> Result<SecretString, String> {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(COMMAND_TIME_LIMIT, shell.output())
        .await
        .map_err(|_| format!("did not finish in {} s", COMMAND_TIME_LIMIT.as_secs()))?
        .map_err(|error| format!("could not be started ({error})"))?;
    if !output.status.success() {
        return Err(format!("failed ({})", output.status));
    }
    // Password managers print their notes after the first line.
    let printed = String::from_utf8_lossy(&output.stdout);
    let first_line = printed.lines().next().filter(|line| !line.is_empty());
    first_line.map(Into::into).ok_or_else(|| "printed no password".to_owned())
}
