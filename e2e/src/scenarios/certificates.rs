//! Certificates that are limited, and those that users bring.

use anyhow::{Result, ensure};
use quorate_admin::tls::Credentials;
use quorate_crds::Status;
use serde_json::json;

use crate::bed::{Bed, expect_refused};
use crate::etcd::{Etcdctl, outside_credentials};
use crate::store::Store;
use crate::wait::until;

pub async fn a_certificate_with_a_prefix_opens_nothing_else(bed: &impl Bed) -> Result<()> {
    let spec = json!({"replicas": 1, "clientCertificates": [{"name": "app", "prefix": "/app/"}]});
    let (store, _) = Store::found(bed, spec).await?;
    let (app, port) =
        (Etcdctl::with(&bed.credentials_of("app").await?)?, bed.client_port(&store.target).await?);
    app.run(&port, "put /app/a 1").await?;
    ensure!(app.run(&port, "get /app/ --prefix").await? == "/app/a\n1\n", "it cannot read");
    let owner = Etcdctl::with(&store.target.client_credentials().await?)?;
    let granted = owner.run(&port, "lease grant 600").await?;
    let lease = granted.split(' ').nth(1).unwrap_or_default();
    owner.run(&port, &format!("put /other 1 --lease {lease}")).await?;
    for command in [
        &format!("lease keep-alive --once {lease}"),
        &format!("lease revoke {lease}"),
        "lease list",
        "put /apq 1",
        "get /app --prefix",
        "del / --prefix",
        "user list",
        "compact 1",
        "watch /other",
    ] {
        expect_refused(app.run(&port, command).await, "permission denied")?;
    }
    Ok(())
}

pub async fn supplied_certificates_are_taken_up_and_replaced_without_a_restart(
    bed: &impl Bed,
) -> Result<()> {
    let (store, roll) = Store::found(bed, json!({"replicas": 1})).await?;
    let client = outside_credentials("client")?;
    let put = async |credentials: &Credentials| {
        let port = bed.client_port(&store.target).await?;
        Etcdctl::with(credentials)?.run_by_name(&port, "put a 1 --command-timeout=2s").await
    };
    bed.put_secret("clients", &[("ca.crt", &client.ca)]).await?;
    bed.apply(
        json!({"replicas": 1, "serverCertificateSecret": "server", "clientCASecret": "clients"}),
    )
    .await?;
    until("the missing Secret to be reported", async || {
        store.has_condition(Status::READY, false, "CertificateUnusable").await
    })
    .await?;

    for _ in 0..2 {
        let server = outside_credentials("localhost")?;
        bed.put_secret("server", &server.files()).await?;
        let outsider = Credentials { ca: server.ca.clone(), ..client.clone() };
        until("the new certificate", async || put(&outsider).await).await?;
        until("the resource's own client to trust it", async || {
            put(&store.target.client_credentials().await?).await
        })
        .await?;
        ensure!(put(&server).await.is_err(), "the server's CA was taken for the clients'");
    }
    bed.quorate("get kv a").await?;
    store.expect(&roll, &[]).await.map(drop)
}
