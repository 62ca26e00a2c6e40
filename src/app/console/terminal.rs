//! Taking over the terminal, and giving it back however the program ends.

use std::io::{self, BufWriter, IsTerminal, Stdout};

use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::Show;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::execute;
use crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
};
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;

pub struct Terminal {
    // Its destructor prints to standard error, which panics once the terminal has gone.
    screen: std::mem::ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    shown: Buffer,
}

pub fn require() -> Result<(), &'static str> {
    let is_capable = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    if io::stdout().is_terminal() && is_capable {
        return Ok(());
    }
    Err(
        "the console needs a terminal; use `ssh -t`, or `rediag check` or `rediag report` for a printed report",
    )
}

impl Terminal {
    pub fn enter() -> io::Result<Self> {
        let (report_panic, console_thread) = (std::panic::take_hook(), std::thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().id() == console_thread {
                restore();
            }
            report_panic(panic);
        }));
        let screen = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?;
        let terminal =
            Self { screen: std::mem::ManuallyDrop::new(screen), shown: Buffer::default() };
        enable_raw_mode()?;
        // Without bracketed paste, text pasted by mistake would be taken for keys.
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        Ok(terminal)
    }

    /// OSC 52 reaches the clipboard of the user's own machine, through SSH.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }

    /// A frame that is the same as the last sends nothing.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        let mut frame = Buffer::empty(self.screen.size()?.into());
        paint(&mut frame);
        if frame != self.shown {
            self.screen.draw(|screen| {
                // The window can be resized between our look at it and ratatui's.
                if screen.area() == frame.area {
                    screen.buffer_mut().clone_from(&frame);
                }
            })?;
            self.shown = frame;
        }
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    let _ = disable_raw_mode();
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, Show);
}
