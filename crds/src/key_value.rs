//! The fields of the kinds that are key-value stores.

use std::time::Duration;

use quorate_admin::{RULES_VERSION, Settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommonSpec, Rule, StatefulSpec, TimeSpan, rules};

/// A century, which keeps a deadline in milliseconds far from overflowing.
const TOKEN_SECONDS_MAX: u64 = 100 * 365 * 86_400;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KeyValueSpec {
    /// How long old revisions stay readable: a duration such as 90s, 1h30m or 7d, or Never to turn
    /// compaction by age off. History is compacted sooner when it would fill the quota.
    #[schemars(with = "String", length(max = 32))]
    pub history_retention: TimeSpan,
    /// How long a login token lasts without being used: a duration such as 5m.
    #[schemars(with = "String", length(max = 32))]
    pub token_retention: TimeSpan,
    #[serde(flatten)]
    pub common: CommonSpec,
    #[serde(flatten)]
    pub stateful: StatefulSpec,
}

impl Default for KeyValueSpec {
    fn default() -> Self {
        Self {
            history_retention: Duration::from_secs(3600).into(),
            token_retention: Duration::from_secs(300).into(),
            common: CommonSpec::default(),
            stateful: StatefulSpec::default(),
        }
    }
}

impl KeyValueSpec {
    pub(crate) fn rules() -> Vec<Rule> {
        let has_prefix =
            "has(self.clientCertificates) && self.clientCertificates.exists(it, has(it.prefix))";
        let mut rules = vec![
            rules::duration_or_never("spec.historyRetention"),
            Rule::new(
                "spec.tokenRetention",
                rules::IS_DURATION,
                "must be a positive duration such as 5m",
            ),
            rules::needs_mutual_tls("spec.clientCertificates", has_prefix),
            Rule::new(
                "spec.clientCertificates",
                "self.all(it, !has(it.prefix) || it.prefix.matches('^[ -~]+$'))",
                "must have prefixes of one or more ASCII letters, digits and signs",
            ),
        ];
        rules.extend(rules::stateful());
        rules
    }

    pub fn settings(&self) -> Settings {
        let seconds = |span: &TimeSpan| span.duration().map(|duration| duration.as_secs());
        Settings {
            rules_version: RULES_VERSION,
            quota_bytes: self.stateful.quota_bytes(),
            history_seconds: seconds(&self.history_retention),
            token_seconds: seconds(&self.token_retention).map_or(0, |it| it.min(TOKEN_SECONDS_MAX)),
        }
    }
}
