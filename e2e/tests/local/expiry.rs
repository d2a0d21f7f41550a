//! A cluster that has gone without its manager for so long that its certificates have expired.

use std::fs;

use anyhow::{Context, Result};
use quorate_admin::tls::Credentials;
use quorate_admin::{Certificates, Certified, Order, names};
use quorate_e2e::bed::{Bed, LocalBed, NAME};
use quorate_e2e::etcd::Etcdctl;
use quorate_e2e::store::Store;
use quorate_e2e::wait::until;
use quorate_harness::faults::{Faults, Signal};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, SubjectPublicKeyInfo,
};
use serde_json::{Value, json};

fn expired(common_name: &str, names: &[String]) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_after = rcgen::date_time_ymd(2020, 1, 1);
    Ok(params)
}

fn key_of(authority: &Value) -> Result<KeyPair> {
    Ok(KeyPair::from_pem(authority["key"].as_str().context("it has no key")?)?)
}

fn issuer(authority: &Value) -> Result<Issuer<'static, KeyPair>> {
    let certificate = authority["certificate"].as_str().context("it has no certificate")?;
    Ok(Issuer::from_ca_cert_pem(certificate, key_of(authority)?)?)
}

#[tokio::test]
async fn all_certificates_and_both_authorities_come_back_after_they_have_expired() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, roll) = Store::found(bed, json!({})).await?;
        bed.quorate("put kv a 1").await?;
        let (folder, (_, id)) = (bed.folder().resource(NAME), store.target.administrator().await?);
        let mut identity: Value = serde_json::from_slice(&fs::read(folder.identity())?)?;
        let (peers, clients) =
            (issuer(&identity["peerAuthority"])?, issuer(&identity["clientAuthority"])?);

        // The members keep these on their disks, and the manager is stopped before it can look.
        bed.signal_manager(Signal::SIGSTOP).await?;
        for name in roll.names() {
            let report = store.target.report(name).await?;
            let key = SubjectPublicKeyInfo::from_pem(&report.public_key)?;
            let names =
                [names::member(&id, name, report.incarnation), names::any_incarnation(&id, name)];
            let certificates = Certificates {
                incarnation: report.incarnation,
                member: expired(name, &names)?.signed_by(&key, &peers)?.pem(),
                server: expired(name, &["localhost".into()])?.signed_by(&key, &clients)?.pem(),
                supplied: None,
                client_ca: store.target.client_credentials().await?.ca,
                pass: None,
                covers: Certified { expires: 0, ..report.certified.context("it has none")? },
            };
            store.target.order(name, &Order::Certify(certificates)).await?;
        }
        store.faults.signal(&roll.names(), Signal::SIGKILL).await?;
        for (field, of) in [("peerAuthority", "peers"), ("clientAuthority", "clients")] {
            let mut params = expired(&format!("quorate {id} {of}"), &[])?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            identity[field]["certificate"] =
                params.self_signed(&key_of(&identity[field])?)?.pem().into();
        }
        let key = KeyPair::generate()?;
        let old_client = Credentials {
            ca: identity["clientAuthority"]["certificate"].as_str().unwrap_or_default().into(),
            certificate: expired("client", &[])?.signed_by(&key, &clients)?.pem(),
            key: key.serialize_pem(),
        };
        bed.while_stopped(|| {
            fs::write(folder.identity(), identity.to_string())?;
            let mut files = old_client.files().into_iter();
            Ok(files
                .try_for_each(|(name, it)| fs::write(folder.client_credentials().join(name), it))?)
        })
        .await?;

        store.expect(&roll, &roll.all_restarted()).await?;
        // Unlike the members, Go's TLS refuses an expired CA too.
        until("etcdctl to get in", async || {
            let etcdctl = Etcdctl::with(&store.target.client_credentials().await?)?;
            etcdctl.run(&bed.client_port(&store.target).await?, "get a").await
        })
        .await
        .map(drop)
    };
    LocalBed::open().await?.run(scenario).await
}
