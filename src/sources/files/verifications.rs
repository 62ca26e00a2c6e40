//! The JSON of `rediag verify`, so that its result can join the report of an incident.

use super::found::Found;
use super::text::{Line, TextImporter};
use crate::evidence::verification::Verification;

const FIRST_KEY: &str = "\"verified_at_ms\"";
const LARGEST_RESULT: usize = 256 * 1024;

#[derive(Default)]
pub struct Verifications {
    document: Option<String>,
    read: Vec<Verification>,
    is_damaged: bool,
}

impl TextImporter for Verifications {
    fn take(&mut self, line: &Line) -> bool {
        let from_first_key = line.text.trim_start_matches('{').trim_start();
        let document = match &mut self.document {
            None if from_first_key.starts_with(FIRST_KEY) => {
                self.document.insert(format!("{{{from_first_key}"))
            }
            None => return false,
            Some(document) => {
                document.push_str(line.text);
                document
            }
        };
        if line.text.contains('}') || document.len() > LARGEST_RESULT {
            match serde_json::Deserializer::from_str(document).into_iter().next() {
                Some(Ok(verification)) => self.read.push(verification),
                Some(Err(error)) if error.is_eof() && document.len() <= LARGEST_RESULT => {
                    return true;
                }
                _ => self.is_damaged = true,
            }
            self.document = None;
        }
        true
    }

    fn finish(self: Box<Self>, found: &mut Found) {
        if self.is_damaged || self.document.is_some() {
            found.recognise("verification", "no result".to_owned());
            found.problems.push("the result of rediag verify is damaged or cut short".to_owned());
        }
        for verification in self.read {
            found.recognise(
                "verification",
                format!("{}: {}", verification.playbook, verification.verdict.words()),
            );
            found.verifications.push(verification);
        }
    }
}
