//! This incarnation's certificates. The operator issues and renews them through the admin API, and
//! each new connection uses the latest.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use quorate_admin::tls::{Credentials, Token};
use quorate_admin::{Certificates, Certified, Duty, Incarnation, Pass, PublicKey, Signer};
use rcgen::KeyPair;
use rustls::ServerConfig;
use rustls::server::ParsedCertificate;
use tokio::sync::watch;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::Options;
use crate::options::ClientSecurity;

pub struct Certifier {
    pub public_key: String,
    pub signing_key: PublicKey,
    /// From the token, so the admin port works before anything is certified.
    pub admin: TlsAcceptor,
    peer_ca: String,
    /// The private key, as PEM.
    key: String,
    client_security: ClientSecurity,
    current: watch::Sender<Option<Arc<Current>>>,
}

pub struct Current {
    pub covers: Certified,
    pub pass: Option<Pass>,
    pub peer_acceptor: TlsAcceptor,
    pub peer_connector: TlsConnector,
    pub client_acceptor: TlsAcceptor,
}

pub fn read_token(options: &Options) -> Result<Token> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&options.token_file)?)?);
    read().with_context(|| format!("reading the token {}", options.token_file.display()))
}

impl Certifier {
    pub fn new(options: &Options, token: Credentials, key: String) -> Result<Self> {
        Ok(Self {
            public_key: KeyPair::from_pem(&key)?.public_key_pem(),
            signing_key: Signer::derived_from(key.as_bytes()).public_key(),
            admin: acceptor(token.mutual_server_config()?),
            peer_ca: token.ca,
            key,
            client_security: options.client_security,
            current: watch::Sender::new(None),
        })
    }

    pub fn current(&self) -> Option<Arc<Current>> {
        self.current.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Option<Arc<Current>>> {
        self.current.subscribe()
    }

    /// `None` for a stranger, and for everybody in a resource that has one role.
    pub fn duty_of(&self, name: &str) -> Option<Duty> {
        Some(self.current()?.covers.exposure.seats.get(name)?.0)
    }

    pub fn check(&self, certificates: &Certificates, me: Incarnation) -> Result<Current> {
        let incarnation = certificates.incarnation;
        ensure!(incarnation == me, "this is not incarnation {incarnation}");
        let credentials = |ca: &String, certificate: &String| Credentials {
            ca: ca.clone(),
            certificate: certificate.clone(),
            key: self.key.clone(),
        };
        let member = credentials(&self.peer_ca, &certificates.member);
        let server = credentials(&certificates.client_ca, &certificates.server);
        let mut for_clients = match self.client_security {
            ClientSecurity::MutualTls => server.mutual_server_config()?,
            ClientSecurity::Tls | ClientSecurity::Plaintext => server.open_server_config()?,
        };
        certificates.supplied.iter().try_for_each(|supplied| supplied.add_to(&mut for_clients))?;
        for_clients.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Current {
            covers: certificates.covers.clone(),
            pass: certificates.pass,
            peer_acceptor: acceptor(member.mutual_server_config()?),
            peer_connector: Arc::new(member.client_config()?).into(),
            client_acceptor: acceptor(for_clients),
        })
    }

    pub fn adopt(&self, current: Current) {
        self.current.send_replace(Some(Arc::new(current)));
    }
}

fn acceptor(config: ServerConfig) -> TlsAcceptor {
    Arc::new(config).into()
}

/// The handshake proves that the other end is under the CA. This proves which holder it is.
pub fn require_name(connection: &rustls::CommonState, name: String) -> Result<()> {
    let certificate = connection.peer_certificates().and_then(<[_]>::first);
    let certificate = ParsedCertificate::try_from(certificate.context("it has no certificate")?)?;
    Ok(rustls::client::verify_server_name(&certificate, &name.try_into()?)?)
}
