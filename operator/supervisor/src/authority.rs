//! A certificate authority, and the lives of what it signs.

use anyhow::Result;
use quorate_admin::tls::Credentials;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData,
};
use serde::{Deserialize, Serialize};
use time::{Duration, OffsetDateTime};
use x509_parser::certificate::X509Certificate;

const AUTHORITY_LIFE: Duration = Duration::days(20 * 365);
/// Time enough for the most forgetful client to read `ca.crt` again.
const RENEW_AUTHORITY_BEFORE: Duration = Duration::days(5 * 365);
const LEAF_LIFE: Duration = Duration::days(365);
const RENEW_LEAF_BEFORE: Duration = Duration::days(120);
/// Allows for a verifier whose clock is behind.
const BACKDATE: Duration = Duration::hours(1);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Authority {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn generate(common_name: &str) -> Result<Self> {
        Self::certifying(KeyPair::generate()?, common_name)
    }

    fn certifying(key: KeyPair, common_name: &str) -> Result<Self> {
        let mut params = params(common_name, vec![], AUTHORITY_LIFE)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    /// It keeps its name and key, so all that it has signed is as good under the new certificate.
    pub fn renew_if_due(&mut self) -> Result<()> {
        let name = read(&self.certificate, |it| {
            let is_due = ends_within(expiry(it), RENEW_AUTHORITY_BEFORE);
            Some(it.subject().iter_common_name().next()?.as_str().ok()?.to_owned())
                .filter(|_| is_due)
        });
        if let Some(name) = name.flatten() {
            *self = Self::certifying(KeyPair::from_pem(&self.key)?, &name)?;
        }
        Ok(())
    }

    /// By its name, which has a cluster's id in it.
    pub fn has_issued(&self, certificate: &str) -> bool {
        let issuer = read(certificate, |it| it.issuer().to_string());
        issuer.is_some() && issuer == read(&self.certificate, |it| it.subject().to_string())
    }

    pub fn sign(&self, params: &CertificateParams, key: &impl PublicKeyData) -> Result<String> {
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        Ok(params.signed_by(key, &issuer)?.pem())
    }

    pub fn credentials(&self, params: &CertificateParams, key: &KeyPair) -> Result<Credentials> {
        let certificate = self.sign(params, key)?;
        Ok(Credentials { ca: self.certificate.clone(), certificate, key: key.serialize_pem() })
    }

    /// Whether it issued them, and they will do for a good while yet.
    pub fn stands_by(&self, credentials: &Credentials) -> bool {
        self.has_issued(&credentials.certificate)
            && read(&credentials.certificate, expiry).is_some_and(|at| !expires_soon(at))
            // A crash between the writes of two files leaves a key that does not fit.
            && credentials.client_config().is_ok()
    }
}

/// Looks at the first certificate, if that can be read.
pub(crate) fn read<T>(pem: &str, look: impl FnOnce(&X509Certificate) -> T) -> Option<T> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(pem.as_bytes()).ok()?;
    Some(look(&pem.parse_x509().ok()?))
}

pub(crate) fn expiry(certificate: &X509Certificate) -> i64 {
    certificate.validity().not_after.timestamp()
}

pub(crate) fn expires_soon(expires: i64) -> bool {
    ends_within(expires, RENEW_LEAF_BEFORE)
}

fn ends_within(expires: i64, time: Duration) -> bool {
    expires < (OffsetDateTime::now_utc() + time).unix_timestamp()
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

pub(crate) fn leaf(
    common_name: &str,
    names: Vec<String>,
    purposes: &[ExtendedKeyUsagePurpose],
) -> Result<CertificateParams> {
    let mut params = params(common_name, names, LEAF_LIFE)?;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = purposes.to_vec();
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_certificate_near_its_end_is_renewed() {
        let (authority, key) = (Authority::generate("ca").unwrap(), KeyPair::generate().unwrap());
        let lasts = |days| {
            let params = params("client", vec![], Duration::days(days)).unwrap();
            authority.stands_by(&authority.credentials(&params, &key).unwrap())
        };
        assert_eq!([lasts(365), lasts(30)], [true, false]);

        let mut again = authority.clone();
        again.renew_if_due().unwrap();
        assert!(again == authority);
    }
}
