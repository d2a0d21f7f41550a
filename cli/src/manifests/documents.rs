//! From a file's bytes to its documents, as kubectl reads them. The only user of `serde_yaml`.

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;
use serde_yaml::Value as Yaml;

/// An empty document comes back as null.
pub fn parse(bytes: &[u8]) -> Result<Vec<Value>> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    // Several JSON objects in a row are not YAML, nor are JSON's surrogate escapes.
    let json = serde_json::Deserializer::from_str(&text).into_iter();
    if let Ok(documents) = json.collect::<Result<Vec<Yaml>, _>>() {
        return documents.into_iter().map(to_json).collect();
    }
    let documents = serde_yaml::Deserializer::from_str(&text);
    documents.map(|document| to_json(Yaml::deserialize(document)?)).collect()
}

fn to_json(yaml: Yaml) -> Result<Value> {
    Ok(match yaml {
        Yaml::Sequence(items) => items.into_iter().map(to_json).collect::<Result<_>>()?,
        Yaml::Mapping(entries) => to_object(entries)?,
        Yaml::Tagged(tagged) => to_json(tagged.value)?,
        Yaml::Number(number) if number.is_f64() => match number.as_f64() {
            // Kubernetes takes `cpu: 2.0` as 2.
            Some(whole) if whole == whole as i64 as f64 => Value::from(whole as i64),
            Some(fraction) if fraction.is_finite() => Value::from(fraction),
            // JSON would make it null, which means "use the default".
            _ => Value::String(number.to_string()),
        },
        scalar => serde_json::to_value(scalar)?,
    })
}

/// Resolves `<<` from the inside out, since `apply_merge` misses a merge within a merged mapping.
fn to_object(entries: serde_yaml::Mapping) -> Result<Value> {
    let mut object = serde_json::Map::new();
    let mut bases = Vec::new();
    for (key, value) in entries {
        match (to_json(key)?, to_json(value)?) {
            (key, Value::Array(several)) if key == "<<" => bases.extend(several),
            (key, one) if key == "<<" => bases.push(one),
            (Value::String(key), value) => drop(object.insert(key, value)),
            (key, value) => drop(object.insert(key.to_string(), value)),
        }
    }
    for base in bases {
        let Value::Object(base) = base else { bail!("`<<` merges mappings, not {base}") };
        for (key, value) in base {
            object.entry(key).or_insert(value);
        }
    }
    Ok(Value::Object(object))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn merges_chain_and_the_nearest_value_wins() {
        let text = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2}\nc: {z: 3, <<: [*b, {x: 9, z: 9}]}";
        assert_eq!(parse(text.as_bytes()).unwrap()[0]["c"], json!({"x": 1, "y": 2, "z": 3}));
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        let text = "\u{feff}a: é\r\n---\r\n80: b\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(parse(bytes).unwrap(), [json!({"a": "é"}), json!({"80": "b"})]);
        }
    }

    #[test]
    fn json_objects_may_follow_each_other() {
        let documents = parse(b"{\n\t\"a\": \"\\ud83d\\ude00\"\n}\n{\"b\": 2}").unwrap();
        assert_eq!(documents, [json!({"a": "😀"}), json!({"b": 2})]);
    }

    #[test]
    fn a_whole_number_may_have_a_point() {
        for text in ["- 2.0\n- 0.5", "[2.0, 0.5]"] {
            assert_eq!(parse(text.as_bytes()).unwrap(), [json!([2, 0.5])]);
        }
    }

    #[test]
    fn a_repeated_key_is_refused_by_name() {
        let error = parse(b"spec:\n  replicas: 3\n  replicas: 5\n").unwrap_err().to_string();
        assert!(error.contains("duplicate entry with key \"replicas\""), "{error}");
    }
}
