//! The real `etcdctl`, over TLS.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use quorate_e2e::bed::{Bed, LocalBed};
use quorate_e2e::etcd::Etcdctl;
use quorate_e2e::store::Store;
use quorate_e2e::tools::quorate;
use quorate_e2e::wait::PATIENCE;
use quorate_harness::faults::output_of;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;

struct Terminal(Etcdctl, u16);

impl Terminal {
    async fn shows(&self, command: &str, words: &str) -> Result<String> {
        let output = output_of(&mut self.0.command(self.1, command)?).await;
        let output = output.unwrap_or_else(|error| format!("failed: {error}"));
        let is_as_expected =
            output.contains(words) && (words.contains("Error") || !output.starts_with("failed"));
        ensure!(is_as_expected, "etcdctl {command} printed {output:?}");
        Ok(output)
    }

    /// For a command that goes on until it is stopped.
    async fn begins_with(&self, command: &str, lines: &[&str]) -> Result<()> {
        let mut child = self.0.command(self.1, command)?.stdout(Stdio::piped()).spawn()?;
        let mut output = BufReader::new(child.stdout.take().context("no output")?).lines();
        for wanted in lines {
            let line = timeout(PATIENCE, output.next_line()).await??;
            ensure!(
                line.as_ref().is_some_and(|it| it.contains(wanted)),
                "etcdctl {command}: {line:?}"
            );
        }
        Ok(())
    }
}

#[tokio::test]
async fn its_commands_work() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, roll) = Store::found(bed, json!({})).await?;
        let (follower, credentials) =
            (roll.followers()[0], store.target.client_credentials().await?);
        let address = store.addresses().await?[follower];
        let ctl = Terminal(Etcdctl::with(&credentials)?, address.port());

        ctl.shows("put k one", "OK").await?;
        let script = ctl.0.folder().join("txn");
        std::fs::write(&script, "value(\"k\") = \"one\"\n\nput k two\n\n\n")?;
        let txn = ctl.0.command(ctl.1, "txn")?.stdin(std::fs::File::open(script)?).output().await?;
        ensure!(txn.stdout.starts_with(b"SUCCESS"), "{txn:?}");
        ctl.shows("get k", "k\ntwo").await?;
        ctl.begins_with("watch k --rev=3 --prev-kv", &["PUT", "k", "one", "k", "two"]).await?;

        let granted = ctl.shows("lease grant 600", "granted with TTL(600s)").await?;
        let lease = granted.split(' ').nth(1).context("no lease")?;
        ctl.shows(&format!("put held v --lease={lease}"), "OK").await?;
        ctl.shows(&format!("lease timetolive {lease} --keys"), "attached keys([held])").await?;
        ctl.shows(&format!("lease keep-alive {lease} --once"), "TTL(600)").await?;
        ctl.shows("lease list", lease).await?;
        ctl.shows(&format!("lease revoke {lease}"), "revoked").await?;

        ctl.shows("lock mutex echo inside", "inside").await?;
        ctl.begins_with("elect race me", &["race/", "me"]).await?;
        ctl.begins_with("elect --listen race", &["race/", "me"]).await?;

        ctl.shows("member list", &format!("started, {follower}, ")).await?;
        ctl.shows(
            "member add x --peer-urls=http://x:1",
            "Error: rpc error: code = FailedPrecondition desc = members are managed",
        )
        .await?;
        ctl.shows("endpoint health --cluster -w json", r#""health":true"#).await?;
        ctl.shows("endpoint status --cluster", &format!("https://{address}, ")).await?;
        ctl.shows("endpoint hashkv --cluster", "https://").await?;
        ctl.shows("defrag", "Finished").await?;
        ctl.shows("alarm list", "").await?;
        ctl.shows("snapshot save backup", "Snapshot saved at backup").await?;
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn passwords_guard_a_store_that_asks_for_no_certificate() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, roll) = Store::found(bed, json!({"clientSecurity": "TLS"})).await?;
        let credentials = store.target.client_credentials().await?;
        let ctl = Terminal(
            Etcdctl::anonymous(&credentials)?,
            store.addresses().await?[&roll.leader].port(),
        );
        ctl.shows("user add root:one", "created").await?;
        ctl.shows("user add app:two", "created").await?;
        ctl.shows("role add apps", "created").await?;
        ctl.shows("role grant-permission apps readwrite app/ --prefix", "updated").await?;
        ctl.shows("user grant-role app apps", "granted").await?;
        ctl.shows("auth enable", "Enabled").await?;

        ctl.shows("get app/k", "Error: etcdserver: user name is empty").await?;
        ctl.shows("--user=app:one get app/k", "Error: etcdserver: authentication failed").await?;
        ctl.shows("--user=app:two put app/k v", "OK").await?;
        ctl.shows("--user=app:two put other v", "Error: etcdserver: permission denied").await?;
        ctl.shows("--user=app:two lock app/mutex echo inside", "inside").await?;
        ctl.shows("--user=root:one role get apps", "[app/, app0)").await?;
        ctl.shows("--user=root:one user list", "app\nroot").await?;

        let mut get = quorate()?;
        get.args(["get", "kv", "app/k", "--dir"]).arg(bed.folder().path());
        ensure!(format!("{:?}", output_of(&mut get).await).contains("QUORATE_USER"), "it got in");
        ensure!(
            output_of(get.env("QUORATE_USER", "app:two")).await? == "v",
            "it read another value"
        );
        Ok(())
    };
    LocalBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn a_certificate_stands_for_the_user_in_its_name() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let (store, roll) =
            Store::found(bed, json!({"clientCertificates": [{"name": "root"}]})).await?;
        let port = store.addresses().await?[&roll.leader].port();
        let root = bed.credentials_of("root").await?;
        let root = Terminal(Etcdctl::with(&root)?, port);
        let client = Terminal(Etcdctl::with(&store.target.client_credentials().await?)?, port);
        root.shows("user add root --no-password", "created").await?;
        root.shows("auth enable", "Enabled").await?;
        root.shows("put k v", "OK").await?;
        client.shows("get k", "Error: etcdserver: permission denied").await.map(drop)
    };
    LocalBed::open().await?.run(scenario).await
}
