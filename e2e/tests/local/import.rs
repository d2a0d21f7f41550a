//! `quorate import`, from a real etcd.

use anyhow::{Result, ensure};
use quorate_crds::Status;
use quorate_e2e::bed::{Bed, LocalBed, expect_refused};
use quorate_e2e::etcd::{EtcdCluster, Etcdctl};
use quorate_e2e::store::Store;
use quorate_e2e::tools::tool;
use quorate_e2e::wait::until;
use quorate_harness::client::Endpoint;
use quorate_harness::faults::output_of;
use quorate_harness::load::Load;
use serde_json::{Value, json};

#[tokio::test]
async fn a_quiet_etcd_is_copied_with_its_versions_leases_and_roles() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let etcd = EtcdCluster::start(1).await?;
        let address = etcd.members[0].address;
        let at_source = async |words: &str| {
            let mut command = tool("etcdctl")?;
            command.arg(format!("--endpoints={address}")).args(words.split(' '));
            anyhow::Ok(output_of(&mut command).await?)
        };
        let import = format!("import kv --from http://{address}");
        Load { clients: 32, connections: 1, keys: 2000, value_bytes: 100 }.fill(&[address]).await?;
        // Together they are more than one reply may be.
        let mut client = address.connect().await?;
        for number in 0..14 {
            client.put(format!("a/{number}").into(), vec![b'x'; 1_400_000].into()).await?;
        }
        let lease =
            at_source("lease grant 600").await?.split(' ').nth(1).unwrap_or_default().to_owned();
        let spec = json!({"restoreFrom": {}});
        bed.apply(spec.clone()).await?;

        let writing = async {
            loop {
                client.put("busy".into(), "".into()).await?;
            }
        };
        tokio::select! {
            outcome = bed.quorate(&import) => expect_refused(outcome, "has changed meanwhile")?,
            failure = writing => return failure,
        }
        for words in [
            &format!("put /app/held 1 --lease {lease}"),
            "put /app/held 2 --ignore-lease",
            "role add app",
            "role grant-permission app readwrite /app/ --prefix",
            "user add alice:wonder",
            "user grant-role alice app",
            "user add root:secret",
            "auth enable",
        ] {
            at_source(words).await?;
        }
        ensure!(bed.quorate(&import).await.is_err(), "it got in with no password");
        let told = bed.quorate(&format!("{import} --user root:secret")).await?;
        ensure!(
            told.contains("2016 keys, 1 leases") && told.contains("the password of alice"),
            "{told}"
        );

        let (store, _) = Store::found(bed, spec).await?;
        let (etcdctl, port) = (
            Etcdctl::with(&store.target.client_credentials().await?)?,
            bed.client_port(&store.target).await?,
        );
        let mut listings = Vec::<Value>::new();
        let list = "get \u{1} --from-key -w json --user root:secret";
        for listing in [at_source(list).await?, etcdctl.run(&port, list).await?] {
            listings.push(serde_json::from_str(&listing)?);
        }
        ensure!(listings[0]["kvs"] == listings[1]["kvs"], "the keys differ");
        let [before, after] = [0, 1].map(|it| listings[it]["header"]["revision"].as_i64());
        ensure!(after > before, "it went from revision {before:?} to {after:?}");

        let held = etcdctl
            .run(&port, &format!("lease timetolive {lease} --keys --user root:secret"))
            .await?;
        ensure!(held.contains("TTL(600s)") && held.contains("/app/held"), "{held}");
        expect_refused(
            etcdctl.run(&port, "get /app/held --user alice:wonder").await,
            "authentication failed",
        )?;
        let mut passwd = etcdctl
            .command(port.port, "user passwd alice --interactive=false --user root:secret")?;
        let password = etcdctl.folder().join("password");
        std::fs::write(&password, "new\n")?;
        output_of(passwd.stdin(std::fs::File::open(password)?)).await?;
        etcdctl.run(&port, "put /app/b 1 --user alice:new").await?;
        expect_refused(
            etcdctl.run(&port, "put other 1 --user alice:new").await,
            "permission denied",
        )?;
        until("agreement", async || {
            store.has_condition(Status::CONSISTENT, true, "DigestsAgree").await
        })
        .await?;
        etcd.stop().await
    };
    LocalBed::open().await?.run(scenario).await
}
