//! Who and what is let in.

use anyhow::{Context, Result, ensure};
use quorate_admin::tls::Credentials;
use quorate_supervisor::{Grant, Identity};
use serde_json::{Value, json};

use crate::bed::{Bed, NAME, STORE_KIND, manifest, manifest_of};
use crate::etcd::Etcdctl;
use crate::store::Store;

pub async fn etcdctl_gets_in_only_with_a_client_certificate(bed: &impl Bed) -> Result<()> {
    let (store, _) = Store::found(bed, json!({})).await?;
    let credentials = store.target.client_credentials().await?;
    let etcdctl = Etcdctl::with(&credentials)?;
    let transcript = [
        ("put fruit/a apple", "OK\n"),
        ("put fruit/b banana", "OK\n"),
        ("put fruit/b blueberry --prev-kv", "OK\nfruit/b\nbanana\n"),
        ("del fruit/a", "1\n"),
    ];
    let port = bed.client_port(&store.target).await?;
    for (command, reply) in transcript {
        let got = etcdctl.run(&port, command).await?;
        ensure!(got == reply, "etcdctl {command} printed {got:?}");
    }

    let foreign = Credentials {
        ca: credentials.ca.clone(),
        ..Identity::generate()?.client(None, Grant { user: "client", key_prefix: None }, None)?
    };
    for stranger in [Etcdctl::anonymous(&credentials)?, Etcdctl::with(&foreign)?] {
        // A port-forward ends with the first connection that is reset.
        let port = bed.client_port(&store.target).await?;
        let attempt = stranger.run(&port, "put fruit/c cherry --command-timeout=2s").await;
        ensure!(attempt.is_err(), "a stranger got in");
    }
    let left = etcdctl.run(&bed.client_port(&store.target).await?, "get fruit/ --prefix").await?;
    ensure!(left == "fruit/b\nblueberry\n", "the store holds {left:?}");
    Ok(())
}

pub async fn a_bad_spec_is_refused_by_field(bed: &impl Bed) -> Result<()> {
    let greedy = json!({"requests": {"memory": "2Gi"}, "limits": {"memory": "1Gi"}});
    let specs = [
        ("spec.replicas", json!({"replicas": 0})),
        ("spec.replicas", json!({"replicas": "three"})),
        ("spec.replicaz", json!({"replicaz": 3})),
        ("spec.protocol", json!({"protocol": "Raft"})),
        ("spec.clientSecurity", json!({"clientSecurity": "None"})),
        ("spec.historyRetention", json!({"historyRetention": "soon"})),
        ("spec.advertisedURLs", json!({"advertisedURLs": ["kv.example.com"]})),
        ("spec.storage.size", json!({"storage": {"size": "1Mi"}})),
        ("spec.storage.size", json!({"storage": {"size": "8GB"}})),
        ("spec.storage.whenDeleted", json!({"storage": {"whenDeleted": "Keep"}})),
        ("spec.podLabels", json!({"podLabels": {"app.kubernetes.io/instance": "other"}})),
        ("spec.nodeSelector", json!({"nodeSelector": {"disk": 7}})),
        ("spec.tolerations", json!({"tolerations": [{"kye": "dedicated"}]})),
        ("spec.service.type", json!({"service": {"type": "External"}})),
        ("spec.resources.requests.memory", json!({"resources": greedy})),
    ];
    expect_refusals(bed, STORE_KIND, specs).await?;
    expect_refusal(bed, "metadata.name", &manifest("9kv", json!({}))).await
}

/// Each spec comes with the field that its refusal must name.
pub(super) async fn expect_refusals(
    bed: &impl Bed,
    kind: &str,
    specs: impl IntoIterator<Item = (&str, Value)>,
) -> Result<()> {
    for (field, spec) in specs {
        expect_refusal(bed, field, &manifest_of(kind, NAME, spec)).await?;
    }
    Ok(())
}

async fn expect_refusal(bed: &impl Bed, field: &str, manifest: &Value) -> Result<()> {
    let refusal = bed.refusal(manifest).await.with_context(|| manifest.to_string())?;
    ensure!(refusal.contains(field), "the refusal does not name {field}: {refusal}");
    Ok(())
}
