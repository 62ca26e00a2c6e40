//! Maps whose entries are worked out only when a playbook asks for them.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Enumerator, Object, Serde};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Serialize, Serializer};

/// Playbooks index it by any name and get a `T`.
#[derive(Clone)]
pub struct Lookup<T>(Value, PhantomData<T>);

struct Getter<F>(F);

impl<T: Serialize> Lookup<T> {
    pub fn new(get: impl Fn(&str) -> T + Send + Sync + 'static) -> Self {
        let get_value = move |name: &str| Value::from(Serde(get(name)));
        Self(Value::from_object(Getter(get_value)), PhantomData)
    }
}

impl<T> Serialize for Lookup<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<T: JsonSchema> JsonSchema for Lookup<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Lookup of {}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "additionalProperties": generator.subschema_for::<T>() })
    }
}

impl<F> fmt::Debug for Getter<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("lookup")
    }
}

impl<F: Fn(&str) -> Value + Send + Sync> Object for Getter<F> {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(self.0(key.as_str()?))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::NonEnumerable
    }
}
