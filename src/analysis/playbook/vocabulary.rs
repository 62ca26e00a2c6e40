//! The names that a playbook may read, taken from the signals' own types.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use schemars::generate::SchemaSettings;
use serde_json::Value as Json;

use crate::analysis::signals::Signals;

/// Every field that INFO gave on the servers that the tests run.
const INFO_FIELDS: &str = include_str!("../../../assets/info-fields.txt");
/// The lookups that are indexed by INFO field.
const BY_INFO_FIELD: [&str; 5] = ["info", "rate", "change", "peak", "lasted"];

pub static SIGNALS: LazyLock<Shape> = LazyLock::new(|| {
    let settings = SchemaSettings::default()
        .for_serialize()
        .with(|settings| settings.inline_subschemas = true);
    Shape::of(settings.into_generator().into_root_schema_for::<Signals>().as_value())
});

#[derive(Clone, Debug)]
pub enum Shape {
    Record(Arc<BTreeMap<String, Member>>),
    List(Arc<Shape>),
    /// Takes any name.
    Lookup(Arc<Shape>),
    Plain,
    /// The result of a calculation, which is not looked into.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub shape: Shape,
    pub description: String,
}

impl Shape {
    pub fn record(members: impl IntoIterator<Item = (String, Shape)>) -> Self {
        let member = |(name, shape)| (name, Member { shape, description: String::new() });
        Self::Record(Arc::new(members.into_iter().map(member).collect()))
    }

    pub fn item(&self) -> Self {
        match self {
            Self::List(item) => Self::clone(item),
            _ => Self::Unknown,
        }
    }

    /// For a value that is one or the other, and so may have the names of either.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Record(one), Self::Record(other)) => {
                let mut members = BTreeMap::clone(&one);
                for (name, member) in other.iter() {
                    let mut member = member.clone();
                    if let Some(namesake) = members.remove(name) {
                        member.shape = namesake.shape.or(member.shape);
                    }
                    members.insert(name.clone(), member);
                }
                Self::Record(Arc::new(members))
            }
            (Self::List(one), Self::List(other)) => {
                Self::List(Arc::new(Self::clone(&one).or(Self::clone(&other))))
            }
            (Self::Plain, Self::Plain) => Self::Plain,
            _ => Self::Unknown,
        }
    }

    /// Every name under this one, with its description.
    pub fn paths(&self, prefix: &str) -> Vec<(String, String)> {
        match self {
            Self::List(item) => item.paths(&format!("{prefix}[]")),
            Self::Lookup(entry) => entry.paths(&format!("{prefix}.NAME")),
            Self::Record(members) => {
                let under = |(name, member): (&String, &Member)| {
                    let path =
                        if prefix.is_empty() { name.clone() } else { format!("{prefix}.{name}") };
                    [vec![(path.clone(), member.description.clone())], member.shape.paths(&path)]
                        .concat()
                };
                members.iter().flat_map(under).collect()
            }
            Self::Plain | Self::Unknown => Vec::new(),
        }
    }

    fn of(schema: &Json) -> Self {
        if let Some(properties) = schema["properties"].as_object() {
            let member = |(name, schema): (&String, &Json)| {
                let description =
                    schema["description"].as_str().unwrap_or_default().replace('\n', " ");
                (name.clone(), Member { shape: Self::of(schema), description })
            };
            return Self::Record(Arc::new(properties.iter().map(member).collect()));
        }
        match (&schema["items"], &schema["additionalProperties"], &schema["anyOf"][0]) {
            (item @ Json::Object(_), _, _) => Self::List(Arc::new(Self::of(item))),
            (_, entry @ Json::Object(_), _) => Self::Lookup(Arc::new(Self::of(entry))),
            (_, _, optional @ Json::Object(_)) => Self::of(optional),
            _ => Self::Plain,
        }
    }
}

/// The INFO field in a path such as `it.rate.evicted_keys`.
pub fn info_field(path: &str) -> Option<&str> {
    let (owner, field) = path.rsplit_once('.')?;
    is_by_info_field(owner.rsplit_once('.')?.1).then_some(field)
}

pub fn is_by_info_field(lookup: &str) -> bool {
    BY_INFO_FIELD.contains(&lookup)
}

pub fn known_info_fields<'a>() -> impl Iterator<Item = &'a str> {
    INFO_FIELDS.lines()
}
