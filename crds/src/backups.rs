//! The fields that say where backups go, and which one a resource starts from.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use quorate_manager::{Backup, BackupLedger, BackupPolicy, Location, Restore};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rule;
use crate::rules::object_name;

const KEEP_DEFAULT: i32 = 14;
const KEEP_MAX: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BackupSpec {
    /// Where they go.
    pub s3: S3,
    /// When to take them, as in a CronJob and in UTC, such as "0 3 * * *" or @hourly. Without it,
    /// only `quorate backup` takes one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub schedule: Option<String>,
    /// How many of this cluster's backups to keep. The oldest are deleted.
    #[serde(default = "keep_default")]
    pub keep: i32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RestoreSpec {
    /// Where the backup is. Without it, the members wait for `quorate restore` or `quorate import`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3>,
    /// Its name, as in status.backup.name, or the name of the resource whose newest it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub backup: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct S3 {
    /// The bucket's name.
    #[schemars(length(max = 255))]
    pub bucket: String,
    /// A folder in it.
    #[serde(default)]
    #[schemars(length(max = 256))]
    pub prefix: String,
    /// The storage's URL. Defaults to AWS.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub endpoint: Option<String>,
    /// The bucket's region.
    #[serde(default = "region_default")]
    #[schemars(length(max = 64))]
    pub region: String,
    /// A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN and
    /// the endpoint's ca.crt.
    #[schemars(length(max = 253))]
    pub credentials_secret: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BackupStatus {
    /// What spec.restoreFrom.backup would say.
    pub name: String,
    /// Where it is.
    pub url: String,
    /// It has every write that was acknowledged before.
    pub time: Time,
    /// Its size.
    pub bytes: i64,
    /// The SHA-256 of all but its last 32 bytes, which repeat it.
    pub checksum: String,
}

fn keep_default() -> i32 {
    KEEP_DEFAULT
}

fn region_default() -> String {
    "us-east-1".into()
}

impl BackupSpec {
    pub(crate) fn policy(&self) -> BackupPolicy {
        let keep = self.keep.try_into().unwrap_or(KEEP_MAX);
        BackupPolicy { location: self.s3.location(), schedule: self.schedule.clone(), keep }
    }
}

impl RestoreSpec {
    pub(crate) fn source(&self) -> Restore {
        let stored = |(s3, backup): (&S3, _)| Restore::Stored { location: s3.location(), backup };
        self.s3.as_ref().zip(self.backup.clone()).map_or(Restore::Awaited, stored)
    }
}

impl S3 {
    fn location(&self) -> Location {
        let Self { bucket, prefix, endpoint, region, credentials_secret } = self.clone();
        Location { endpoint, region, bucket, prefix, credentials_secret }
    }
}

impl BackupStatus {
    pub(crate) fn of(ledger: &BackupLedger) -> Option<Self> {
        let Backup { name, url, time, bytes, checksum } = ledger.last.clone()?;
        let time = Time(Timestamp::from_second(time).ok()?);
        Some(Self { name, url, time, bytes: bytes.try_into().ok()?, checksum })
    }
}

pub(crate) fn rules() -> Vec<Rule> {
    let field = "[-*?/,0-9a-zA-Z]+";
    let path = "[-=_a-zA-Z0-9][-=_.a-zA-Z0-9]*";
    let mut rules = vec![
        Rule::between("spec.backup.keep", 1, KEEP_MAX),
        Rule::matching(
            "spec.backup.schedule",
            &format!("^ *(@(hourly|daily|weekly|monthly|yearly)|{field}( +{field}){{4}}) *$"),
            "must be five cron fields, such as \"0 3 * * *\", or @hourly, @daily, @weekly, @monthly or @yearly",
        ),
        Rule::new(
            "spec.restoreFrom",
            "has(self.s3) == has(self.backup)",
            "must have both s3 and backup, or neither",
        ),
        Rule::matching(
            "spec.restoreFrom.backup",
            &format!("^{path}(/{path})*/?$"),
            "must be a resource's name, or a backup's as in status.backup.name",
        ),
        Rule::new(
            "spec.restoreFrom",
            "!has(self.restoreFrom) || has(oldSelf.restoreFrom)",
            "cannot be added to a resource that exists; restore into a new one",
        )
        .within("spec"),
    ];
    for s3 in ["spec.backup.s3", "spec.restoreFrom.s3"] {
        let rule = |field, pattern: &str, demand| {
            Rule::matching(&format!("{s3}.{field}"), pattern, demand)
        };
        rules.extend([
            rule(
                "bucket",
                "^[a-zA-Z0-9][-_.a-zA-Z0-9]+$",
                "must be a bucket's name alone, without s3:// or a path",
            ),
            rule(
                "prefix",
                &format!("^/?({path}(/{path})*/?)?$"),
                "must be a path of letters, digits and - _ . =",
            ),
            rule(
                "endpoint",
                r"^https?://[-_.:a-zA-Z0-9\[\]]+(/[-_./a-zA-Z0-9]*)?$",
                "must be a URL, such as https://s3.example.com",
            ),
            rule("region", "^[-_a-zA-Z0-9]+$", "must be a region's name, such as eu-west-1"),
            object_name(&format!("{s3}.credentialsSecret")),
        ]);
    }
    rules
}
