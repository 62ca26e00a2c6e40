//! A program whose file has been packed, so that nothing says what it was built with.

use anyhow::{Result, bail};

use super::OTHER_WAY;
use crate::evidence::process::Message;
use crate::runtime::reader::{Offer, Pause, Reader, Topic};

/// It reads nothing, and only says why.
pub struct Packed;

impl Reader for Packed {
    fn offers(&self) -> Vec<Offer> {
        vec![Offer::new(Topic::Entry, None, Pause::None)]
    }

    fn read(&mut self, _: Topic) -> Result<Vec<Message>> {
        bail!(
            "its binary is packed, as by UPX, or has lost its section headers, so rediag cannot \
             look inside it; a Go program can be read once it runs unpacked, or, {OTHER_WAY}"
        )
    }
}
