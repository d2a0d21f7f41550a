//! Whose disk it is.

use quorate_admin::Certificates;
use quorate_protocols::{Identity, Incarnation};
use serde::{Deserialize, Serialize};

use super::frames::{read_file, replace_file};
use super::manifest::{Manifest, holds_data};
use super::{Disk, StorageError};

const FILE: &str = "identity";
const CERTIFICATES_FILE: &str = "certificates";

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub cluster: String,
    pub name: String,
    pub incarnation: Incarnation,
    /// The incarnation's private key, as PEM. It never leaves the disk.
    pub key: String,
}

impl Owner {
    /// The owner of the disk, which becomes `self` if the disk is blank.
    pub fn claim(self, disk: &impl Disk) -> Result<Self, StorageError> {
        match Self::read(disk)? {
            Some(owner) if (&owner.cluster, &owner.name) == (&self.cluster, &self.name) => {
                // A crash may have come between the rename that made it visible and the sync.
                disk.sync_folder()?;
                Ok(owner)
            }
            Some(Self { name, cluster, .. }) => {
                let detail = format!("it belongs to {name} of cluster {cluster}");
                Err(StorageError::Foreign { detail, cluster: Some(cluster) })
            }
            None if disk.list()?.iter().any(|name| holds_data(name)) => {
                Err(StorageError::Damaged(format!("{FILE} is missing")))
            }
            None => {
                // The identity comes last: with one, a missing manifest is damage, never a blank.
                Manifest::default().write(disk)?;
                replace_file(disk, FILE, &self)?;
                Ok(self)
            }
        }
    }

    pub fn identity(&self) -> Identity {
        Identity::new(self.incarnation, self.key.as_bytes())
    }

    pub(super) fn read(disk: &impl Disk) -> Result<Option<Self>, StorageError> {
        read_file(disk, FILE)
    }

    /// Kept so that a member can restart while the operator is down. Losing them loses nothing.
    pub fn load_certificates(&self, disk: &impl Disk) -> Option<Certificates> {
        let stored: Certificates = read_file(disk, CERTIFICATES_FILE).ok()??;
        (stored.incarnation == self.incarnation).then_some(stored)
    }

    pub fn save_certificates(disk: &impl Disk, certificates: &Certificates) -> std::io::Result<()> {
        replace_file(disk, CERTIFICATES_FILE, certificates)
    }
}
