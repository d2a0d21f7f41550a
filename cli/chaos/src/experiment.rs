//! What a person asks for, in a file or with flags. What is left out depends on the resource.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::Step;

/// No API server knows it, and `quorate run` skips it.
pub const API_VERSION: &str = "chaos.quorate.dev/v1alpha1";
pub const KIND: &str = "Experiment";

const DURATION_MAX: Duration = Duration::from_secs(24 * 3600);
/// A workload's history grows until the resource has healed.
const HOLD_MAX: Duration = Duration::from_secs(600);
const HEAL_WITHIN_MAX: Duration = Duration::from_secs(3600);
const STEPS_MAX: usize = 1000;
const KEY_PREFIX_BYTES_MAX: usize = 256;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Experiment {
    #[serde(skip)]
    pub name: Option<String>,
    pub description: Option<String>,
    pub steps: Option<Vec<Step>>,
    /// With it, the steps are drawn at random for this long. Without, each is taken once, in order.
    #[serde(deserialize_with = "duration")]
    pub duration: Option<Duration>,
    pub seed: Option<u64>,
    #[serde(deserialize_with = "duration")]
    pub hold: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub heal_within: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub detect_within: Option<Duration>,
    pub key_prefix: Option<String>,
    pub observe_only: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Document {
    api_version: String,
    kind: String,
    #[serde(default)]
    metadata: Value,
    #[serde(default)]
    spec: Option<Experiment>,
}

impl Experiment {
    pub fn from_object(object: &Value) -> Result<Self> {
        let Document { api_version, kind, metadata, spec } =
            serde_path_to_error::deserialize(object)
                .map_err(|error| anyhow!("{}: {}", error.path(), error.inner()))?;
        ensure!(api_version == API_VERSION, "apiVersion must be {API_VERSION}");
        ensure!(kind == KIND, "kind must be {KIND}");
        let spec = spec.unwrap_or_default();
        ensure!(
            spec.steps.is_none() || spec.observe_only != Some(true),
            "spec.observeOnly takes no steps"
        );
        Ok(Self { name: metadata["name"].as_str().map(Into::into), ..spec })
    }

    /// Takes what it leaves out from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            name: self.name.or(other.name),
            description: self.description.or(other.description),
            steps: self.steps.or(other.steps),
            duration: self.duration.or(other.duration),
            seed: self.seed.or(other.seed),
            hold: self.hold.or(other.hold),
            heal_within: self.heal_within.or(other.heal_within),
            detect_within: self.detect_within.or(other.detect_within),
            key_prefix: self.key_prefix.or(other.key_prefix),
            observe_only: self.observe_only.or(other.observe_only),
        }
    }

    pub(crate) fn check_limits(&self) -> Result<()> {
        let times = [
            ("the duration", self.duration, DURATION_MAX),
            ("the hold", self.hold, HOLD_MAX),
            ("the time to heal", self.heal_within, HEAL_WITHIN_MAX),
            ("the time to detect", self.detect_within, HEAL_WITHIN_MAX),
        ];
        for (what, time, most) in times {
            let fits = time.is_none_or(|time| !time.is_zero() && time <= most);
            ensure!(
                fits,
                "{what} must be above zero, and at most {}",
                humantime::format_duration(most)
            );
        }
        let fits = self.steps.as_ref().is_none_or(|it| (1..=STEPS_MAX).contains(&it.len()));
        ensure!(fits, "there must be from 1 to {STEPS_MAX} steps");
        let fits = self.key_prefix.as_ref().is_none_or(|it| it.len() <= KEY_PREFIX_BYTES_MAX);
        ensure!(fits, "the key prefix is over {KEY_PREFIX_BYTES_MAX} bytes");
        Ok(())
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = Option::<Value>::deserialize(deserializer)?;
    let parse = |text: Value| {
        let duration = text.as_str().and_then(|text| humantime::parse_duration(text).ok());
        duration
            .ok_or_else(|| de::Error::custom(format!("{text} is no duration, such as 30s or 5m")))
    };
    text.map(parse).transpose()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_field_is_named() {
        let specs = [
            (json!({"duraton": "5s"}), "spec.duraton: unknown field"),
            (json!({"hold": 5}), "spec.hold: 5 is no duration"),
            (json!({"steps": ["kill", "burn"]}), "spec.steps[1]: no fault is called \"burn\""),
            (json!({"seed": -1}), "spec.seed: "),
            (json!({"steps": []}), "from 1 to 1000 steps"),
            (json!({"duration": "2days"}), "at most 1day"),
        ];
        for (spec, words) in specs {
            let object = json!({"apiVersion": API_VERSION, "kind": KIND, "spec": spec});
            let error =
                Experiment::from_object(&object).and_then(|it| it.check_limits()).unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
        }
    }
}
