//! Defaulting and validation without an API server, from the same schema and rules that it uses.

use std::fmt;

use kube::api::ObjectMeta;
use kube::core::cel::Validator;
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::definition::SCHEMA_POINTER;
use crate::{Kind, definition};

/// Everything that is wrong with a resource.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "))]
pub struct Refusal(pub Vec<FieldError>);

#[derive(Debug, PartialEq, Eq)]
pub struct FieldError {
    /// A dotted path, such as `spec.storage.size`.
    pub field: String,
    /// Reads on from the field's name.
    pub problem: String,
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.field, self.problem)
    }
}

/// Takes `resource` as `kubectl apply` would: unknown fields are refused, nulls are absent, and
/// `status` is ignored. `old` is the resource that it replaces, as written or as admitted.
pub fn admit<K: Kind>(resource: &Value, old: Option<&Value>) -> Result<K, Refusal> {
    let schema = definition::<K>().pointer(SCHEMA_POINTER).cloned().unwrap_or_default();
    let mut errors = Errors::default();
    let resource = errors.complete::<K>(&schema, resource);
    // Rules take the types for granted.
    if errors.0.is_empty() {
        let old = old.map(|old| Errors::default().complete::<K>(&schema, old));
        let broken = Validator::new().validate(&schema, &resource, old.as_ref());
        for error in broken.err().into_iter().flatten() {
            let (field, problem) = error.message.split_once(' ').unwrap_or_default();
            errors.add(field, problem);
        }
    }
    if errors.0.is_empty() {
        match serde_json::from_value(resource) {
            Ok(resource) => return Ok(resource),
            Err(error) => errors.add("spec", format!("is unreadable: {error}")),
        }
    }
    Err(Refusal(errors.0))
}

#[derive(Default)]
struct Errors(Vec<FieldError>);

impl Errors {
    fn add(&mut self, field: &str, problem: impl Into<String>) {
        self.0.push(FieldError { field: field.into(), problem: problem.into() });
    }

    /// Checks the resource's shape, and returns it with its defaults.
    fn complete<K: Kind>(&mut self, schema: &Value, resource: &Value) -> Value {
        let mut fields = resource.as_object().cloned().unwrap_or_default();
        let mut header = Map::new();
        for (field, wanted) in [("apiVersion", K::api_version(&())), ("kind", K::kind(&()))] {
            if fields.remove(field) != Some(json!(wanted)) {
                self.add(field, format!("must be {wanted}"));
            }
            header.insert(field.into(), json!(wanted));
        }
        let metadata = fields.remove("metadata").filter(|metadata| !metadata.is_null());
        header.insert("metadata".into(), self.metadata(metadata.unwrap_or(json!({}))));
        fields.remove("status");
        self.object("", schema, &mut fields);
        header.extend(fields);
        header.into()
    }

    fn metadata(&mut self, written: Value) -> Value {
        let mut known = json!({});
        let Value::Object(written) = written else {
            self.add("metadata", "must be an object");
            return known;
        };
        if written.get("name").is_none_or(Value::is_null) {
            self.add("metadata.name", "is required");
        }
        // One at a time, since serde's errors name no field.
        for (name, value) in written.into_iter().filter(|(_, value)| !value.is_null()) {
            let field = format!("metadata.{name}");
            match serde_json::from_value::<ObjectMeta>(json!({&name: value})) {
                Ok(read) if read == ObjectMeta::default() => {
                    self.add(&field, "is not a known field")
                }
                Ok(_) => known[name] = value,
                Err(error) => self.add(&field, format!("is unreadable: {error}")),
            }
        }
        known
    }

    fn object(&mut self, prefix: &str, schema: &Value, fields: &mut Map<String, Value>) {
        let properties = schema["properties"].as_object().cloned().unwrap_or_default();
        fields.retain(|name, value| !value.is_null() || !properties.contains_key(name));
        for (name, property) in &properties {
            if let Some(default) = property.get("default") {
                fields.entry(name).or_insert(default.clone());
            }
        }
        for (name, value) in fields.iter_mut() {
            let field = format!("{prefix}{name}");
            match (properties.get(name).or(schema.get("additionalProperties")), value) {
                (None, _) => {
                    let known = properties.keys().cloned().collect::<Vec<_>>().join(", ");
                    self.add(&field, format!("is not a known field (expected one of {known})"));
                }
                (Some(schema), Value::Object(inner)) if schema["type"] == "object" => {
                    self.object(&format!("{field}."), schema, inner);
                }
                (Some(schema), Value::Array(items)) if schema["items"]["type"] == "object" => {
                    self.objects(&field, schema, items)
                }
                // Otherwise a rule would find that 80 has changed to 80.0.
                (Some(schema), value @ Value::Number(_)) if schema["type"] == "number" => {
                    *value = json!(value.as_f64());
                }
                (Some(schema), value) => {
                    if let Some(demand) = unmet_demand(schema, value) {
                        self.add(&field, format!("must be {demand}, not {value}"));
                    }
                }
            }
        }
        for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            if !fields.contains_key(name) {
                self.add(&format!("{prefix}{name}"), "is required");
            }
        }
    }

    fn objects(&mut self, field: &str, schema: &Value, items: &mut [Value]) {
        if let Some(most) = schema["maxItems"].as_u64().filter(|most| items.len() as u64 > *most) {
            return self.add(field, format!("must be a list of at most {most}"));
        }
        let (key, mut keys) = (schema["x-kubernetes-list-map-keys"][0].as_str(), Vec::new());
        for (index, item) in items.iter_mut().enumerate() {
            let Value::Object(item) = item else {
                self.add(&format!("{field}[{index}]"), "must be an object");
                continue;
            };
            self.object(&format!("{field}[{index}]."), &schema["items"], item);
            let Some(key) = key.and_then(|key| item.get(key)).cloned() else { continue };
            if keys.contains(&key) {
                self.add(&format!("{field}[{index}]"), format!("repeats {key}"));
            }
            keys.push(key);
        }
    }
}

/// What `value` should have been, if it does not fit the schema of a field that holds no others.
fn unmet_demand(schema: &Value, value: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array() {
        let names: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        return (!choices.contains(value)).then(|| names.join(" or "));
    }
    if schema["x-kubernetes-int-or-string"] == true {
        let syntax = schema["pattern"].as_str().and_then(|pattern| Regex::new(pattern).ok());
        let is_text = value.as_str().zip(syntax).is_some_and(|(text, it)| it.is_match(text));
        let fits = is_text || value.as_i64().is_some_and(|number| number >= 0);
        return (!fits).then(|| "a whole number, or a quantity such as 8Gi or 500m".into());
    }
    match (schema["type"].as_str()?, value) {
        ("string", Value::String(text)) => {
            let length_max = schema["maxLength"].as_u64()?;
            (text.chars().count() as u64 > length_max)
                .then(|| format!("at most {length_max} characters"))
        }
        ("array", Value::Array(items)) => {
            let count_max = schema["maxItems"].as_u64().filter(|max| items.len() as u64 > *max);
            let of_item = items.iter().find_map(|item| unmet_demand(&schema["items"], item));
            (count_max.map(|max| format!("a list of at most {max}")))
                .or(of_item.map(|demand| format!("a list whose items are {demand}")))
        }
        ("boolean", Value::Bool(_)) | ("number", Value::Number(_)) => None,
        ("integer", Value::Number(number)) if number.is_i64() => None,
        (wanted, _) => Some(format!("of type {wanted}")),
    }
}
