//! Backups in a real S3 server.

use anyhow::{Context, Result, ensure};
use quorate_crds::Status;
use quorate_e2e::bed::{Bed, LocalBed, expect_refused, has_condition};
use quorate_e2e::s3::{KEYS, S3};
use quorate_e2e::scenarios::contents;
use quorate_e2e::store::Store;
use quorate_e2e::wait::until;
use quorate_harness::faults::Faults;
use quorate_harness::load::Load;
use serde_json::{Value, json};

#[tokio::test]
async fn backups_are_scheduled_pruned_restored_once_and_recovered_from() -> Result<()> {
    let scenario = async |bed: &LocalBed| {
        let s3 = S3::start().await?;
        let name = back_up(bed, &s3).await?;
        let (keys, _) = contents(&Store::found(bed, spec(&s3, None)).await?.0).await?;
        bed.destroy().await?;

        let mut bytes = s3.get(&format!("prod/{name}")).await?.to_vec();
        s3.put("prod/bad/cut.backup", bytes[..bytes.len() / 2].to_vec().into()).await?;
        bytes[9_000_000] ^= 1;
        s3.put("prod/bad/altered.backup", bytes.into()).await?;
        for (name, fault) in
            [("cut", "is cut short"), ("altered", "does not match"), ("absent", "does not exist")]
        {
            let target = bed.apply(spec(&s3, Some(&format!("bad/{name}.backup")))).await?;
            until("the refusal", async || {
                let status = has_condition(&target, Status::READY, false, "RestoreFailed").await?;
                let words = format!("s3://backups/prod/bad/{name}.backup {fault}");
                ensure!(json!(status).to_string().contains(&words), "{status:?}");
                Ok(())
            })
            .await?;
        }
        let (store, roll) = Store::found(bed, spec(&s3, Some("kv"))).await?;
        ensure!(contents(&store).await?.0 == keys, "other keys came back");
        let source = store.target.status().await?.restored_from;
        ensure!(source == Some(format!("s3://backups/prod/{name}")), "it is from {source:?}");

        bed.quorate("put kv later 1").await?;
        bed.delete().await?;
        bed.apply(spec(&s3, Some("kv"))).await?;
        let roll = store.expect(&roll, &roll.all_restarted()).await?;
        bed.quorate("get kv later").await.context("the restore ran again")?;
        bed.quorate("backup kv").await?;
        ensure!(
            s3.list("prod/kv").await?.contains(&format!("prod/{name}")),
            "a predecessor's backup is gone"
        );

        store.faults.lose_volumes(&roll.names()).await?;
        until("the lost quorum", async || {
            store.has_condition(Status::AVAILABLE, false, "QuorumLost").await
        })
        .await?;
        expect_refused(bed.quorate("recover kv --yes").await, "--from-backup")?;
        bed.put_secret("s3", &[KEYS[0], (KEYS[1].0, "wrong")]).await?;
        let refusal = bed.quorate("recover kv --yes --from-backup").await;
        expect_refused(refusal, "nothing was changed")?;
        until("the old reason", async || {
            has_condition(&store.target, Status::READY, false, "QuorumLost").await
        })
        .await?;
        bed.put_secret("s3", &KEYS).await?;
        let told = bed.quorate("recover kv --yes --from-backup").await?;
        ensure!(told.contains("old: s3://backups/prod/kv/"), "{told}");
        store.ready().await?;
        bed.quorate("get kv later").await.map(drop)
    };
    LocalBed::open().await?.run(scenario).await
}

fn spec(s3: &S3, restore: Option<&str>) -> Value {
    let mut spec = json!({"backup": {"s3": s3.location("prod"), "schedule": "@yearly", "keep": 2}});
    if let Some(backup) = restore {
        spec["restoreFrom"] = json!({"s3": s3.location("prod"), "backup": backup});
    }
    spec
}

/// Gives the name of the last backup, which takes several parts.
async fn back_up(bed: &LocalBed, s3: &S3) -> Result<String> {
    bed.put_secret("s3", &[KEYS[0], (KEYS[1].0, "wrong")]).await?;
    let (store, roll) = Store::found(bed, spec(s3, None)).await?;
    until("the failure", async || {
        store.has_condition(Status::BACKED_UP, false, "BackupFailed").await
    })
    .await?;
    expect_refused(bed.quorate("backup kv").await, "SignatureDoesNotMatch")?;

    // As `echo` would write it.
    bed.put_secret("s3", &[KEYS[0], (KEYS[1].0, &format!("{}\n", KEYS[1].1))]).await?;
    let mut names = Vec::new();
    while names.len() < 3 {
        let load = Load { clients: 8, connections: 1, keys: 40, value_bytes: 100_000 };
        load.fill(&[store.endpoint(&roll.leader)]).await?;
        bed.quorate("backup kv").await?;
        let status = store.has_condition(Status::BACKED_UP, true, "BackupStored").await?;
        names.push(format!("prod/{}", status.backup.context("the status has none")?.name));
        names.dedup();
    }
    let kept = s3.list("prod/kv").await?;
    ensure!(kept == names[1..], "of {names:?}, {kept:?} are kept");
    Ok(names[2].trim_start_matches("prod/").into())
}
