//! The real binary in a real terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::program::REDIAG;
use super::servers::wait_until;

pub const ENTER: &str = "\r";
pub const DOWN: &str = "j";
pub const RIGHT: &str = "l";

pub struct Console {
    child: Box<dyn Child + Send + Sync>,
    terminal: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Arc<Mutex<Output>>,
    /// Its working folder, and the home of its recordings.
    pub folder: TempDir,
}

struct Output {
    screen: vt100::Parser,
    bytes: Vec<u8>,
}

impl Console {
    /// At 80x24.
    pub fn open<Word: AsRef<str>>(arguments: &[Word]) -> Self {
        Self::open_with(arguments, &[])
    }

    pub fn open_with<Word: AsRef<str>>(arguments: &[Word], variables: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(REDIAG);
        command.args(arguments.iter().map(Word::as_ref));
        command.cwd(folder.path());
        ["NO_COLOR", "REDISCLI_AUTH", "VALKEYCLI_AUTH"]
            .into_iter()
            .for_each(|name| command.env_remove(name));
        command.env("TERM", "xterm-256color");
        command.env("XDG_STATE_HOME", folder.path());
        variables.iter().for_each(|(name, value)| command.env(name, value));

        let output = Arc::new(Mutex::new(Output {
            screen: vt100::Parser::new(24, 80, 0),
            bytes: Vec::new(),
        }));
        let (mut reader, shared) = (pair.master.try_clone_reader().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let mut output = shared.lock().unwrap();
                output.screen.process(&buffer[..length]);
                output.bytes.extend(&buffer[..length]);
            }
        });
        let (child, keyboard) =
            (pair.slave.spawn_command(command).unwrap(), pair.master.take_writer().unwrap());
        Self { child, terminal: pair.master, keyboard, output, folder }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Presses the number that the screen gives for the tab.
    #[track_caller]
    pub fn show(&mut self, tab: &str) -> &mut Self {
        let screen = self.wait_for(" More").screen();
        let tabs = screen.lines().nth(1).unwrap_or_default();
        let (before, _) = tabs.split_once(&format!(" {tab}")).expect("a tab of that name");
        self.press(&before[before.len() - 1..])
    }

    pub fn screen(&self) -> String {
        self.output.lock().unwrap().screen.screen().contents()
    }

    /// Everything that it has sent to the terminal.
    pub fn transcript(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().bytes).into_owned()
    }

    /// Where lines break does not matter.
    pub fn shows(&self, text: &str) -> bool {
        self.screen().split_whitespace().collect::<Vec<_>>().join(" ").contains(text)
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_until(text, |console| console.shows(text))
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Self) -> bool) -> &mut Self {
        let waited = wait_until(what, || Ok(condition(self)));
        assert!(waited.is_ok(), "the screen never had `{what}`:\n{}", self.screen());
        self
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.output.lock().unwrap().screen.screen_mut().set_size(rows, cols);
        self.terminal.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        self
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
        self
    }

    /// Waits for it to end and to have given the terminal back, and returns its exit status.
    #[track_caller]
    pub fn exit_status(&mut self) -> u32 {
        wait_until("rediag has ended", || Ok(self.child.try_wait()?.is_some())).unwrap();
        self.wait_until("the terminal as it was", |console| {
            let output = console.output.lock().unwrap();
            !output.screen.screen().alternate_screen() && !output.screen.screen().hide_cursor()
        });
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        // This sends SIGHUP first, on which a demo removes its servers' folders.
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = self.child.kill();
            let _ = self.child.wait();
        }
    }
}
