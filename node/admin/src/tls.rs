//! TLS settings from PEM text.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, InvalidDnsNameError, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{VerifierBuilderError, WebPkiClientVerifier};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use serde::{Deserialize, Serialize};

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
fn provider() -> Arc<CryptoProvider> {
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
            .with_root_certificates(self.roots()?);
        Ok(builder.with_client_auth_cert(self.chain()?, self.private_key()?)?)
    }

    /// For a server whose clients must show a certificate.
    pub fn mutual_server_config(&self) -> Result<ServerConfig, TlsError> {
        let roots = Arc::new(self.roots()?);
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
        Ok(builder.with_single_cert(self.chain()?, self.private_key()?)?)
    }

    fn roots(&self) -> Result<RootCertStore, TlsError> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(self.ca.as_bytes()) {
            roots.add(certificate?)?;
        }
        Ok(roots)
    }

    fn chain(&self) -> Result<Vec<CertificateDer<'static>>, pem::Error> {
        CertificateDer::pem_slice_iter(self.certificate.as_bytes()).collect()
    }

    fn private_key(&self) -> Result<PrivateKeyDer<'static>, pem::Error> {
        PrivateKeyDer::from_pem_slice(self.key.as_bytes())
    }
}
