//! A cluster's identity: its id, its two certificate authorities, and the manager's record.

use anyhow::Result;
use quorate_admin::tls::{Credentials, Token};
use quorate_admin::{Certificates, Certified, Duty, Exposure, Pass, Report, Signer, names};
use quorate_manager::{BackupLedger, Record, Refounding};
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{DnType, KeyPair, SubjectPublicKeyInfo};
use serde::{Deserialize, Serialize};

use crate::authority::{Authority, leaf, read};
use crate::supplies::Supplies;

const SHARED_KEY_PURPOSE: &str = "quorate.dev v1 MAC key of a role";

/// It lives as long as the volumes, and is as secret as the data.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// Sixteen hexadecimal digits.
    pub cluster_id: String,
    /// Signs members, tokens and administrators.
    peer_authority: Authority,
    /// Signs clients, and the certificates that members show them.
    client_authority: Authority,
    pub record: Record,
    #[serde(default)]
    pub backups: BackupLedger,
}

/// What a client's certificate says.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    /// Who the holder is while authentication is on.
    pub user: &'a str,
    pub key_prefix: Option<&'a str>,
}

impl Identity {
    pub fn generate() -> Result<Self> {
        let cluster_id = format!("{:016x}", getrandom::u64().map_err(anyhow::Error::msg)?);
        Ok(Self {
            peer_authority: Authority::generate(&format!("quorate {cluster_id} peers"))?,
            client_authority: Authority::generate(&format!("quorate {cluster_id} clients"))?,
            cluster_id,
            record: Record::default(),
            backups: BackupLedger::default(),
        })
    }

    /// Clients' certificates stay good, and members' do not.
    pub(crate) fn refounded(&self, request: &Refounding) -> Result<Self> {
        let Self { cluster_id, peer_authority, .. } = Self::generate()?;
        Ok(Self {
            cluster_id,
            peer_authority,
            record: self.record.refounded(request),
            ..self.clone()
        })
    }

    pub(crate) fn renew_authorities(&mut self) -> Result<()> {
        self.peer_authority.renew_if_due().and(self.client_authority.renew_if_due())
    }

    /// For the client port: those that were `found`, if they are still good, or else new ones. They
    /// trust `other_ca` too, which is `None` while it is not known.
    pub fn client(
        &self,
        found: Option<Credentials>,
        grant: Grant,
        other_ca: Option<&str>,
    ) -> Result<Credentials> {
        let authority = &self.client_authority;
        let unit = grant.key_prefix.map(|prefix| format!("{}{prefix}", names::KEY_PREFIX_UNIT));
        let unit_of = |credentials: &Credentials| {
            read(&credentials.certificate, |it| {
                Some(it.subject().iter_organizational_unit().next()?.as_str().ok()?.to_owned())
            })
        };
        let kept = found.filter(|it| authority.stands_by(it) && unit_of(it) == Some(unit.clone()));
        let mut credentials = match kept {
            Some(kept) => kept,
            None => {
                let mut params = leaf(grant.user, vec![], &[ClientAuth])?;
                if let Some(unit) = unit {
                    params.distinguished_name.push(DnType::OrganizationalUnitName, unit);
                }
                authority.credentials(&params, &KeyPair::generate()?)?
            }
        };
        if other_ca.is_some() || !credentials.ca.starts_with(&authority.certificate) {
            credentials.ca = authority.certificate.clone() + other_ca.unwrap_or_default();
        }
        Ok(credentials)
    }

    /// The same for the admin port.
    pub fn administrator(&self, found: Option<Credentials>) -> Result<Credentials> {
        let authority = &self.peer_authority;
        if let Some(kept) = found.filter(|found| authority.stands_by(found)) {
            return Ok(Credentials { ca: authority.certificate.clone(), ..kept });
        }
        let names = vec![names::administrator(&self.cluster_id)];
        authority.credentials(&leaf("administrator", names, &[ClientAuth])?, &KeyPair::generate()?)
    }

    /// A token is the certificate and key with which a process serves the admin port, as JSON. It
    /// is replaced at each rebuild rather than by age. One that `is_shared` by a role also holds the
    /// role's MAC key, which stays the same for as long as the identity does.
    pub fn issue_token(&self, holder: &str, is_shared: bool) -> Result<String> {
        let key = KeyPair::generate()?;
        let names = vec![names::seat(&self.cluster_id, holder), token_name(&key.serialize_pem())];
        let mut params = leaf(holder, names, &[ServerAuth])?;
        // It is the way back in once every other certificate has expired.
        params.not_after = rcgen::date_time_ymd(9999, 12, 31);
        let secret = [holder, &self.peer_authority.key].concat();
        Ok(serde_json::to_string(&Token {
            credentials: self.peer_authority.credentials(&params, &key)?,
            shared_key: is_shared
                .then(|| blake3::derive_key(SHARED_KEY_PURPOSE, secret.as_bytes())),
        })?)
    }

    /// Certifies the key of the incarnation that sent `report`.
    pub(crate) fn certify(
        &self,
        report: &Report,
        exposure: &Exposure,
        supplies: &Supplies,
    ) -> Result<Certificates> {
        let is_gateway =
            exposure.seats.get(&report.name).is_some_and(|(duty, _)| *duty == Duty::Gateway);
        let key = SubjectPublicKeyInfo::from_pem(&report.public_key)?;
        let name = names::member(&self.cluster_id, &report.name, report.incarnation);
        let any = names::any_incarnation(&self.cluster_id, &report.name);
        let member = leaf(&report.name, vec![name, any], &[ServerAuth, ClientAuth])?;
        let server_names = exposure.server_names.iter().cloned().chain([names::ANY_SERVER.into()]);
        let server = leaf(&report.name, server_names.collect(), &[ServerAuth])?;
        Ok(Certificates {
            incarnation: report.incarnation,
            member: self.peer_authority.sign(&member, &key)?,
            server: self.client_authority.sign(&server, &key)?,
            supplied: supplies.server.clone(),
            client_ca: self.client_authority.certificate.clone() + &supplies.client_ca,
            pass: is_gateway.then(|| Pass::issue(&self.signer(), &report.name, report.signing_key)),
            covers: Certified {
                expires: member.not_after.unix_timestamp(),
                exposure: exposure.clone(),
                supplied: supplies.summary(),
            },
        })
    }

    /// What replicas under PBFT know the operator by.
    pub(crate) fn signer(&self) -> Signer {
        Signer::derived_from(self.peer_authority.key.as_bytes())
    }

    /// Whether `token` came from this cluster, and not an earlier one of the same name.
    pub fn has_issued_token(&self, token: &str) -> bool {
        serde_json::from_str(token)
            .is_ok_and(|it: Credentials| self.peer_authority.has_issued(&it.certificate))
    }
}

/// The name that only the holder of this very token can show.
pub(crate) fn name_of_token(token: &str) -> Result<String> {
    Ok(token_name(&serde_json::from_str::<Credentials>(token)?.key))
}

fn token_name(key: &str) -> String {
    format!("{}.token.quorate.internal", &blake3::hash(key.as_bytes()).to_hex()[..32])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_gets_a_new_certificate_only_when_its_grant_changes() {
        let identity = Identity::generate().unwrap();
        let issue =
            |found, key_prefix, ca| identity.client(found, Grant { user: "a", key_prefix }, ca);
        let first = issue(None, None, Some(&*identity.peer_authority.certificate)).unwrap();
        assert!(issue(Some(first.clone()), None, None).unwrap() == first);
        let trusting_less = issue(Some(first.clone()), None, Some("")).unwrap();
        assert!(trusting_less.key == first.key && trusting_less.ca != first.ca);
        assert!(issue(Some(first.clone()), Some("/a/"), None).unwrap().key != first.key);
    }

    #[test]
    fn a_token_is_tied_to_its_cluster_and_its_issue() {
        let (ours, theirs) = (Identity::generate().unwrap(), Identity::generate().unwrap());
        let (first, second) =
            (ours.issue_token("a", false).unwrap(), ours.issue_token("a", false).unwrap());
        assert!(ours.has_issued_token(&first) && !theirs.has_issued_token(&first));
        assert_ne!(name_of_token(&first).unwrap(), name_of_token(&second).unwrap());
    }
}
