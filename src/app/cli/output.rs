//! The flags that say where a report goes, and in what form.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use rustix::fs::{Access, access};

use super::exit::{Outcome, print, tell, usage};
use crate::evidence::recording::is_recording;
use crate::report::{Format, Report};

const FOUND: u8 = 1;
const NOT_ALL_READ: u8 = 3;

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The report's format [default: by the extension of -o, or else text]
    #[arg(long)]
    format: Option<Format>,
    /// Write the report to this file, which must be new
    #[arg(short = 'o', long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Let -o replace a file
    #[arg(long, requires = "output")]
    force: bool,
    /// Replace addresses and the names of hosts, keys, users, clients and threads with stand-ins
    #[arg(long)]
    pub redact: bool,
}

impl OutputArgs {
    /// Refuses before the work is done, rather than after it.
    pub fn check(&self) -> Result<()> {
        let Some(path) = self.file() else { return Ok(()) };
        match self.obstacle(path) {
            Some(problem) => Err(usage(format!("cannot write {}: {problem}", path.display()))),
            None => Ok(()),
        }
    }

    fn obstacle(&self, path: &Path) -> Option<String> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let is_taken = path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        let problem = if path.is_dir() {
            "it is a folder; name a file in it"
        } else if !folder.is_dir() {
            "there is no such folder"
        } else if is_recording(path) {
            "it is a recording; name another file"
        } else if is_taken && !self.force {
            "it exists; name another file, or add --force"
        } else if path.exists() {
            return access(path, Access::WRITE_OK).err().map(|error| error.to_string());
        } else {
            let refusal = tempfile::tempfile_in(folder).err()?;
            return Some(format!("no file can be made in that folder ({})", refusal.kind()));
        };
        Some(problem.to_owned())
    }

    pub fn deliver(&self, report: &Report) -> Outcome {
        if let Some(reason) = &report.nothing_read {
            // A program that reads the JSON gets some, whatever has happened.
            if self.format() == Format::Json {
                self.write(&report.render(Format::Json)?)?;
            }
            bail!("{reason}");
        }
        let text = report.render(self.format())?;
        self.write(&text)?;
        let is_unknown =
            |path: &&Path| path.extension().is_some() && Format::of_file(path).is_none();
        if let Some(path) = self.file().filter(is_unknown).filter(|_| self.format.is_none()) {
            tell(format!(
                "{} is plain text. The other formats are .md, .html and .json.",
                path.display()
            ));
        }
        let screen = rustix::termios::tcgetwinsize(std::io::stdout()).map(|size| size.ws_row);
        match self.file() {
            Some(path) if std::io::stderr().is_terminal() => {
                tell(format!(
                    "{}\n\nThe report is in {}",
                    report.wrapped_summary(),
                    path.display()
                ));
            }
            // The answer has scrolled away, so it is said again above the prompt.
            None if self.format() == Format::Text
                && screen.is_ok_and(|rows| text.lines().count() >= rows.into()) =>
            {
                print(&format!("\n{}\n", report.wrapped_summary()))?;
            }
            _ => {}
        }
        Ok(ExitCode::from(match report.has_warnings() {
            true => FOUND,
            false if report.unread.is_empty() => 0,
            false => NOT_ALL_READ,
        }))
    }

    pub fn format(&self) -> Format {
        self.format.or_else(|| Format::of_file(self.file()?)).unwrap_or(Format::Text)
    }

    /// What was watched may not happen again, so a report that cannot be saved is printed.
    pub fn write(&self, text: &str) -> Result<()> {
        let Some(path) = self.file() else { return Ok(print(text)?) };
        let Err(error) = self.save(path, text) else { return Ok(()) };
        print(text)?;
        bail!("{error:#}; the report went to standard output instead")
    }

    fn save(&self, path: &Path, text: &str) -> Result<()> {
        self.check()?;
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }
}
