//! The certificates that users bring, in Secrets of their own.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use quorate_admin::{KeyedCertificate, Supplied, tls};
use quorate_manager::CertificateSecrets;

use crate::Platform;
use crate::authority::{expiry, read};

/// They are not watched, since only the operator's own objects are.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub(crate) struct Supplies {
    pub server: Option<KeyedCertificate>,
    /// What signed that one, if its Secret says.
    pub server_ca: String,
    pub client_ca: String,
}

pub(crate) struct Reading {
    of: CertificateSecrets,
    at: Instant,
    outcome: Result<Supplies, String>,
}

impl Supplies {
    pub async fn current(
        last: &mut Option<Reading>,
        platform: &impl Platform,
        names: &CertificateSecrets,
    ) -> Result<Self, String> {
        if let Some(last) =
            last.as_ref().filter(|it| it.of == *names && it.at.elapsed() < READ_AGAIN_AFTER)
        {
            return last.outcome.clone();
        }
        let outcome = Self::read(platform, names).await.map_err(|error| format!("{error:#}"));
        last.insert(Reading { of: names.clone(), at: Instant::now(), outcome }).outcome.clone()
    }

    async fn read(platform: &impl Platform, names: &CertificateSecrets) -> Result<Self> {
        let mut supplies = Self::default();
        if let Some(name) = &names.server {
            let mut entries = platform.secret(name).await?;
            let mut entry = |key| {
                entries.remove(key).with_context(|| format!("Secret {name} has no entry {key}"))
            };
            let server =
                KeyedCertificate { certificate: entry("tls.crt")?, key: entry("tls.key")? };
            server.load().with_context(|| format!("Secret {name}"))?;
            supplies.server_ca =
                entry("ca.crt").ok().filter(|pem| tls::roots(pem).is_ok()).unwrap_or_default();
            supplies.server = Some(server);
        }
        if let Some(name) = &names.client_ca {
            let found = platform.secret(name).await?.remove("ca.crt");
            supplies.client_ca =
                found.with_context(|| format!("Secret {name} has no entry ca.crt"))?;
            tls::roots(&supplies.client_ca).with_context(|| format!("Secret {name}"))?;
        }
        Ok(supplies)
    }

    pub fn summary(&self) -> Supplied {
        let server = self.server.as_ref().map_or("", |server| &server.certificate);
        let all = [server, &self.client_ca].concat();
        let digest = if all.is_empty() { all } else { blake3::hash(all.as_bytes()).to_string() };
        Supplied { digest, expires: read(server, expiry) }
    }
}
