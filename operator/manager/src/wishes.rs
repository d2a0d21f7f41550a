//! What a resource asks for beside its members: backups, a restore, a rebuild, and its own
//! certificates.

use quorate_admin::Incarnation;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default)]
pub struct Wishes {
    /// The resource's.
    pub name: String,
    pub backups: Option<BackupPolicy>,
    pub restore: Option<Restore>,
    pub secrets: CertificateSecrets,
    /// Each new value asks for one backup.
    pub backup_request: Option<String>,
    pub refounding: Option<Refounding>,
    /// The member to rebuild. By incarnation, so that the request can be granted only once.
    pub unwanted: Option<Incarnation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackupPolicy {
    pub location: Location,
    /// A cron expression.
    pub schedule: Option<String>,
    pub keep: usize,
}

#[derive(Clone, Debug)]
pub enum Restore {
    Stored {
        location: Location,
        backup: String,
    },
    /// The CLI will bring it.
    Awaited,
}

/// A place in S3-compatible storage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// `None` is AWS.
    pub endpoint: Option<String>,
    pub region: String,
    pub bucket: String,
    pub prefix: String,
    pub credentials_secret: String,
}

/// By name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CertificateSecrets {
    pub server: Option<String>,
    pub client_ca: Option<String>,
}

/// A person's request to found a cluster again. It names the cluster, so it can be granted only once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refounding {
    pub cluster_id: String,
    /// It lapses then, in seconds since the Unix epoch.
    pub until: i64,
    /// How far the survivors had got. It lapses if any gets further, since the copy lacks those writes.
    pub applied_index: u64,
    /// The survivor whose disk is spared until the copy has been stored.
    pub survivor: Option<String>,
    /// The backup to start from instead, in the resource's own storage.
    pub backup: Option<String>,
}

/// What has come of the backups so far.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupLedger {
    pub last: Option<Backup>,
    /// When the last attempt failed, and why. A success clears it.
    pub failure: Option<(i64, String)>,
    /// The last request that an attempt was made for.
    pub request: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backup {
    /// Under its location.
    pub name: String,
    pub url: String,
    /// It has every write that was acknowledged before.
    pub time: i64,
    pub bytes: u64,
    pub checksum: String,
}

impl Location {
    /// A backup's URL is this and its name.
    pub fn url(&self) -> String {
        let path = [&*self.bucket].into_iter().chain(self.prefix.split('/'));
        path.filter(|part| !part.is_empty()).fold("s3://".into(), |url, part| url + part + "/")
    }
}
