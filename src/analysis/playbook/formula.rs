//! The minijinja pieces of a playbook, checked as the file is read.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, OnceLock};

use itertools::Itertools;
use minijinja::{Environment, Error, Value};
use regex::Regex;
use serde::Deserialize;

use super::filters::{self, Quoting};

static FOR_PROSE: LazyLock<Environment> = LazyLock::new(|| filters::environment(Quoting::None));
static FOR_COMMANDS: LazyLock<Environment> = LazyLock::new(|| filters::environment(Quoting::Shell));

/// What is common to expressions and texts.
pub struct Formula {
    pub source: String,
    /// The dotted names that it reads, such as `topology.per_second`.
    pub paths: BTreeSet<String>,
    /// The first part of each of `paths`.
    pub roots: Arc<[String]>,
    kind: Kind,
    /// Compiled code takes about 9 KB, and most formulas are never reached.
    compiled: OnceLock<Compiled>,
}

#[derive(Clone, Copy)]
enum Kind {
    Expression,
    Template(&'static Environment<'static>),
    Constant,
}

enum Compiled {
    Expression(Box<minijinja::Expression<'static, 'static>>),
    Template(Box<Environment<'static>>),
    Constant,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Expression(Formula);

/// Sentences. Line breaks and runs of spaces in the file count as one space.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Prose(Formula);

/// Text to copy. It keeps its lines, and whatever is put into it is quoted for a shell.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Command(Formula);

impl Formula {
    pub fn evaluate(&self, context: Value) -> Result<Value, Error> {
        let compiled = match self.compiled.get() {
            Some(compiled) => compiled,
            None => {
                let compiled = self.kind.compile(&self.source)?;
                self.compiled.get_or_init(|| compiled)
            }
        };
        match compiled {
            Compiled::Expression(expression) => expression.eval(context),
            Compiled::Template(holder) => holder.get_template("")?.render(context).map(Value::from),
            Compiled::Constant => Ok(Value::from(self.source.as_str())),
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.kind, Kind::Constant)
    }

    pub fn is_expression(&self) -> bool {
        matches!(self.kind, Kind::Expression)
    }

    pub fn unknown_filters(&self) -> Vec<&str> {
        let source = self.source.as_str();
        let code = match self.kind {
            Kind::Expression => vec![source],
            _ => [("{{", "}}"), ("{%", "%}")]
                .into_iter()
                .flat_map(|(open, close)| {
                    source.split(open).skip(1).filter_map(move |rest| rest.split(close).next())
                })
                .collect(),
        };
        code.into_iter().flat_map(|code| filters::unknown_in(code, &FOR_PROSE)).collect()
    }

    fn new(source: String, kind: Kind) -> Result<Self, String> {
        let mut paths = kind.paths_in(&source).map_err(describe)?;
        paths.extend(
            unsliced(&source).and_then(|whole| kind.paths_in(&whole).ok()).unwrap_or_default(),
        );
        paths.retain(|path| FOR_PROSE.globals().all(|(function, _)| function != path));
        let roots = paths.iter().filter_map(|path| path.split('.').next()).unique();
        let roots = roots.map(str::to_owned).collect();
        Ok(Self { source, paths, roots, kind, compiled: OnceLock::new() })
    }

    fn template(
        source: String,
        environment: &'static Environment<'static>,
    ) -> Result<Self, String> {
        let has_code = source.contains("{{") || source.contains("{%");
        Self::new(source, if has_code { Kind::Template(environment) } else { Kind::Constant })
    }
}

impl Kind {
    fn compile(self, source: &str) -> Result<Compiled, Error> {
        Ok(match self {
            Self::Expression => Compiled::Expression(Box::new(
                FOR_PROSE.compile_expression_owned(source.to_owned())?,
            )),
            Self::Template(environment) => {
                let mut holder = Box::new(environment.clone());
                holder.add_template_owned("", source.to_owned())?;
                Compiled::Template(holder)
            }
            Self::Constant => Compiled::Constant,
        })
    }

    fn paths_in(self, source: &str) -> Result<BTreeSet<String>, Error> {
        let paths = match self.compile(source)? {
            Compiled::Expression(expression) => expression.undeclared_variables(true),
            Compiled::Template(holder) => holder.get_template("")?.undeclared_variables(true),
            Compiled::Constant => return Ok(BTreeSet::new()),
        };
        Ok(paths.into_iter().collect())
    }
}

/// minijinja overlooks the names in whatever is sliced, so they are looked for again in this.
fn unsliced(source: &str) -> Option<String> {
    static SLICE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[[^\[\]'\x22]*:[^\[\]]*]").expect("it is a valid pattern"));
    SLICE.is_match(source).then(|| SLICE.replace_all(source, "[0]").into_owned())
}

/// Without minijinja's own position, which is within the formula and not the file.
pub fn describe(error: Error) -> String {
    error
        .detail()
        .map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()))
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ")
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        Formula::new(source, Kind::Expression).map(Self)
    }
}

impl TryFrom<String> for Prose {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        Formula::template(one_line(&source), &FOR_PROSE).map(Self)
    }
}

impl TryFrom<String> for Command {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        Formula::template(source.trim().replace("\r\n", "\n"), &FOR_COMMANDS).map(Self)
    }
}

/// Any of the three kinds, as it stands in a file.
pub trait LocatedFormula {
    fn formula(&self) -> &Formula;
    fn span(&self) -> std::ops::Range<usize>;
}

macro_rules! located {
    ($($kind:ty),*) => {$(
        impl LocatedFormula for toml::Spanned<$kind> {
            fn formula(&self) -> &Formula {
                &self.get_ref().0
            }

            fn span(&self) -> std::ops::Range<usize> {
                toml::Spanned::span(self)
            }
        }
    )*};
}
located!(Expression, Prose, Command);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_only_sliced_is_still_seen() {
        let prose =
            Prose::try_from("{{ topology.nodes[:limit.shown] | listed }}".to_owned()).unwrap();
        assert_eq!(*prose.0.roots, ["limit", "topology"]);
        assert_eq!(*Expression::try_from("nodes[1:]".to_owned()).unwrap().0.roots, ["nodes"]);
    }
}
