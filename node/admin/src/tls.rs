//! TLS settings from PEM text.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, InvalidDnsNameError, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{
    ClientHello, ParsedCertificate, ResolvesServerCert, VerifierBuilderError, WebPkiClientVerifier,
};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::{Deserialize, Serialize};

use crate::KeyedCertificate;

/// A certificate, its key, and the CA that the other side must be under.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credentials {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

/// What a process is started with. It serves the admin port with the credentials.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    #[serde(flatten)]
    pub credentials: Credentials,
    /// For the MACs of a mesh, if the token is shared by a role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_key: Option<[u8; 32]>,
}

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("unreadable PEM: {0}")]
    Pem(#[from] pem::Error),
    #[error("unusable certificate or key: {0}")]
    Rustls(#[from] rustls::Error),
    #[error("unusable CA: {0}")]
    Verifier(#[from] VerifierBuilderError),
    #[error("unusable certificate name: {0}")]
    Name(#[from] InvalidDnsNameError),
    #[error("{0} is missing")]
    Missing(&'static str),
}

#[expect(deprecated, reason = "ring lacks post-quantum exchange, but is what kube and rcgen use")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

impl Credentials {
    /// The three as a Secret's entries or a folder's files.
    pub fn files(&self) -> [(&'static str, &str); 3] {
        [("ca.crt", &self.ca), ("tls.crt", &self.certificate), ("tls.key", &self.key)]
    }

    pub fn from_files(read: impl Fn(&str) -> Option<String>) -> Result<Self, TlsError> {
        let file = |name| read(name).ok_or(TlsError::Missing(name));
        Ok(Self { ca: file("ca.crt")?, certificate: file("tls.crt")?, key: file("tls.key")? })
    }

    pub fn client_config(&self) -> Result<ClientConfig, TlsError> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots(&self.ca)?);
        Ok(builder.with_client_auth_cert(chain(&self.certificate)?, private_key(&self.key)?)?)
    }

    /// For a server whose clients must show a certificate.
    pub fn mutual_server_config(&self) -> Result<ServerConfig, TlsError> {
        let roots = Arc::new(roots(&self.ca)?);
        self.server_config(WebPkiClientVerifier::builder_with_provider(roots, provider()).build()?)
    }

    pub fn open_server_config(&self) -> Result<ServerConfig, TlsError> {
        self.server_config(WebPkiClientVerifier::no_client_auth())
    }

    fn server_config(
        &self,
        clients: Arc<dyn ClientCertVerifier>,
    ) -> Result<ServerConfig, TlsError> {
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients);
        Ok(builder.with_single_cert(chain(&self.certificate)?, private_key(&self.key)?)?)
    }
}

impl KeyedCertificate {
    /// Fails unless the two belong together.
    pub fn load(&self) -> Result<CertifiedKey, TlsError> {
        Ok(CertifiedKey::from_der(chain(&self.certificate)?, private_key(&self.key)?, &provider())?)
    }

    /// Has the server show it to the clients that ask for a name in it.
    pub fn add_to(&self, config: &mut ServerConfig) -> Result<(), TlsError> {
        let otherwise = config.cert_resolver.clone();
        config.cert_resolver = Arc::new(ByName { named: self.load()?.into(), otherwise });
        Ok(())
    }
}

#[derive(Debug)]
struct ByName {
    named: Arc<CertifiedKey>,
    otherwise: Arc<dyn ResolvesServerCert>,
}

impl ResolvesServerCert for ByName {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let named = hello.server_name().and_then(|name| {
            let leaf = ParsedCertificate::try_from(self.named.cert.first()?).ok()?;
            rustls::client::verify_server_name(&leaf, &name.try_into().ok()?).ok()
        });
        named.map(|()| self.named.clone()).or_else(|| self.otherwise.resolve(hello))
    }
}

/// Fails unless there is one at least.
pub fn roots(pem: &str) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    chain(pem)?.into_iter().try_for_each(|certificate| roots.add(certificate))?;
    Ok(roots)
}

fn chain(pem: &str) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?;
    if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) }
}

fn private_key(pem: &str) -> Result<PrivateKeyDer<'static>, pem::Error> {
    PrivateKeyDer::from_pem_slice(pem.as_bytes())
}
