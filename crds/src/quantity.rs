//! Amounts of memory, disk and CPU.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity as Unparsed;
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Kubernetes' quantities, less the negative and the absurd.
const PATTERN: &str = r"^([0-9]{1,19}|[0-9]{0,9}\.[0-9]{1,9})(m|[kMGTP]|[KMGTP]i|e1?[0-9])?$";
static SYNTAX: LazyLock<Regex> = LazyLock::new(|| Regex::new(PATTERN).expect("a valid pattern"));

pub(crate) const MIB: u64 = 1 << 20;

/// A Kubernetes quantity, such as `512Mi` or `2`, kept as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quantity {
    text: String,
    value: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a quantity such as 512Mi, 8Gi or 500m")]
pub struct InvalidQuantity(String);

impl Quantity {
    pub fn from_mebibytes(mebibytes: u64) -> Self {
        let text = match mebibytes % 1024 {
            0 => format!("{}Gi", mebibytes / 1024),
            _ => format!("{mebibytes}Mi"),
        };
        Self { text, value: mebibytes * MIB }
    }

    /// In bytes or cores, rounded down.
    pub fn value(&self) -> u64 {
        self.value
    }
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let value = || {
            let parts = SYNTAX.captures(text)?;
            let power = |unit: &str| Some("KMGTP".find(&unit.to_uppercase())? as i32 + 1);
            let scale = match parts.get(2).map_or("", |suffix| suffix.as_str()) {
                "" => 1.0,
                "m" => 1e-3,
                exponent if exponent.starts_with('e') => 10f64.powi(exponent[1..].parse().ok()?),
                binary if binary.ends_with('i') => 1024f64.powi(power(&binary[..1])?),
                decimal => 1000f64.powi(power(decimal)?),
            };
            Some((parts[1].parse::<f64>().ok()? * scale) as u64)
        };
        Ok(Self { text: text.into(), value: value().ok_or_else(|| InvalidQuantity(text.into()))? })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Unparsed::deserialize(deserializer)?.0.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "pattern": PATTERN, "minimum": 0})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_suffix_has_its_value() {
        let cases = [
            ("8Gi", 8 << 30),
            ("1.5Ki", 1536),
            ("2k", 2000),
            ("3G", 3_000_000_000),
            ("2500m", 2),
            ("129e6", 129_000_000),
            ("42", 42),
        ];
        for (text, value) in cases {
            assert_eq!(text.parse::<Quantity>().unwrap().value(), value, "{text}");
        }
        for text in ["", "Gi", "8GB", "8gi", "-1", "1e999", "1 Gi"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
