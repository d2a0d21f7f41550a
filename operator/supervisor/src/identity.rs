//! A cluster's identity: its id, its two certificate authorities, and the manager's record.

use anyhow::Result;
use quorate_admin::tls::{Credentials, Token};
use quorate_admin::{Certificates, Certified, Duty, Exposure, Pass, Report, Signer, names};
use quorate_manager::Record;
use rcgen::ExtendedKeyUsagePurpose::{self, ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData, SubjectPublicKeyInfo,
};
use serde::{Deserialize, Serialize};
use time::{Duration, OffsetDateTime};

const AUTHORITY_LIFE: Duration = Duration::days(20 * 365);
const LEAF_LIFE: Duration = Duration::days(365);
const RENEW_BEFORE_EXPIRY: Duration = Duration::days(120);
/// Allows for a verifier whose clock is behind.
const BACKDATE: Duration = Duration::hours(1);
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
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Authority {
    certificate: String,
    key: String,
}

impl Identity {
    pub fn generate() -> Result<Self> {
        let cluster_id = format!("{:016x}", getrandom::u64().map_err(anyhow::Error::msg)?);
        Ok(Self {
            peer_authority: Authority::generate(&format!("quorate {cluster_id} peers"))?,
            client_authority: Authority::generate(&format!("quorate {cluster_id} clients"))?,
            cluster_id,
            record: Record::default(),
        })
    }

    /// For the client port. While authentication is on, the holder is `user`.
    pub fn issue_client(&self, user: &str) -> Result<Credentials> {
        let params = leaf(user, vec![], &[ClientAuth], LEAF_LIFE)?;
        self.client_authority.credentials(&params, &KeyPair::generate()?)
    }

    /// For the admin port.
    pub fn issue_administrator(&self) -> Result<Credentials> {
        let name = names::administrator(&self.cluster_id);
        let params = leaf("administrator", vec![name], &[ClientAuth], LEAF_LIFE)?;
        self.peer_authority.credentials(&params, &KeyPair::generate()?)
    }

    /// A token is the certificate and key with which a process serves the admin port, as JSON. It
    /// is replaced at each rebuild rather than by age. One that `is_shared` by a role also holds the
    /// role's MAC key, which stays the same for as long as the identity does.
    pub fn issue_token(&self, holder: &str, is_shared: bool) -> Result<String> {
        let key = KeyPair::generate()?;
        let names = vec![names::seat(&self.cluster_id, holder), token_name(&key.serialize_pem())];
        let params = leaf(holder, names, &[ServerAuth], AUTHORITY_LIFE)?;
        let secret = [holder, &self.peer_authority.key].concat();
        Ok(serde_json::to_string(&Token {
            credentials: self.peer_authority.credentials(&params, &key)?,
            shared_key: is_shared
                .then(|| blake3::derive_key(SHARED_KEY_PURPOSE, secret.as_bytes())),
        })?)
    }

    /// Certifies the key of the incarnation that sent `report`.
    pub(crate) fn certify(&self, report: &Report, exposure: &Exposure) -> Result<Certificates> {
        let is_gateway =
            exposure.seats.get(&report.name).is_some_and(|(duty, _)| *duty == Duty::Gateway);
        let key = SubjectPublicKeyInfo::from_pem(&report.public_key)?;
        let name = names::member(&self.cluster_id, &report.name, report.incarnation);
        let any = names::any_incarnation(&self.cluster_id, &report.name);
        let member = leaf(&report.name, vec![name, any], &[ServerAuth, ClientAuth], LEAF_LIFE)?;
        let server = leaf(&report.name, exposure.server_names.clone(), &[ServerAuth], LEAF_LIFE)?;
        Ok(Certificates {
            incarnation: report.incarnation,
            member: self.peer_authority.sign(&member, &key)?,
            server: self.client_authority.sign(&server, &key)?,
            client_ca: self.client_authority.certificate.clone(),
            pass: is_gateway.then(|| Pass::issue(&self.signer(), &report.name, report.signing_key)),
            covers: Certified {
                expires: member.not_after.unix_timestamp(),
                exposure: exposure.clone(),
            },
        })
    }

    /// What replicas under PBFT know the operator by.
    pub(crate) fn signer(&self) -> Signer {
        Signer::derived_from(self.peer_authority.key.as_bytes())
    }

    /// Whether `credentials` came from this cluster, and not an earlier one of the same name.
    pub fn has_issued(&self, credentials: &Credentials) -> bool {
        [&self.peer_authority, &self.client_authority]
            .iter()
            .any(|ca| ca.certificate == credentials.ca)
    }

    /// Whether `token` came from this cluster.
    pub fn has_issued_token(&self, token: &str) -> bool {
        serde_json::from_str(token).is_ok_and(|credentials| self.has_issued(&credentials))
    }
}

/// The name that only the holder of this very token can show.
pub(crate) fn name_of_token(token: &str) -> Result<String> {
    Ok(token_name(&serde_json::from_str::<Credentials>(token)?.key))
}

fn token_name(key: &str) -> String {
    format!("{}.token.quorate.internal", &blake3::hash(key.as_bytes()).to_hex()[..32])
}

/// True too for a certificate that cannot be read.
pub fn is_due_for_renewal(credentials: &Credentials) -> bool {
    let pem = x509_parser::pem::parse_x509_pem(credentials.certificate.as_bytes()).ok();
    let expires = pem.and_then(|(_, pem)| Some(pem.parse_x509().ok()?.validity().not_after));
    expires.is_none_or(|expires| expires_soon(expires.timestamp()))
}

pub(crate) fn expires_soon(expires: i64) -> bool {
    expires < (OffsetDateTime::now_utc() + RENEW_BEFORE_EXPIRY).unix_timestamp()
}

fn params(common_name: &str, names: Vec<String>, life: Duration) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    let now = OffsetDateTime::now_utc();
    (params.not_before, params.not_after) = (now - BACKDATE, now + life);
    // The default serial number comes from the key, which a renewal keeps.
    let mut serial = [0; 16];
    getrandom::fill(&mut serial).map_err(anyhow::Error::msg)?;
    params.serial_number = Some(serial.to_vec().into());
    Ok(params)
}

fn leaf(
    common_name: &str,
    names: Vec<String>,
    purposes: &[ExtendedKeyUsagePurpose],
    life: Duration,
) -> Result<CertificateParams> {
    let mut params = params(common_name, names, life)?;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = purposes.to_vec();
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}

impl Authority {
    fn generate(common_name: &str) -> Result<Self> {
        let key = KeyPair::generate()?;
        let mut params = params(common_name, vec![], AUTHORITY_LIFE)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    fn sign(&self, params: &CertificateParams, key: &impl PublicKeyData) -> Result<String> {
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        Ok(params.signed_by(key, &issuer)?.pem())
    }

    fn credentials(&self, params: &CertificateParams, key: &KeyPair) -> Result<Credentials> {
        let certificate = self.sign(params, key)?;
        Ok(Credentials { ca: self.certificate.clone(), certificate, key: key.serialize_pem() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_certificate_near_its_end_is_renewed() {
        let identity = Identity::generate().unwrap();
        assert!(!is_due_for_renewal(&identity.issue_client("a").unwrap()));

        let short = leaf("client", vec![], &[ClientAuth], Duration::days(30)).unwrap();
        let key = KeyPair::generate().unwrap();
        assert!(is_due_for_renewal(&identity.client_authority.credentials(&short, &key).unwrap()));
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
