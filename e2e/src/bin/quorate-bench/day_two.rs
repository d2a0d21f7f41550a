//! Planned changes, backups and restores under `quorate run`, and the operator's memory on kind.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quorate_e2e::bed::{
    Bed, KindBed, LocalBed, OPERATOR_NAMESPACE, STORE_KIND, manifest, manifest_of,
};
use quorate_e2e::etcd::EtcdCluster;
use quorate_e2e::s3::{KEYS, S3};
use quorate_e2e::store::Store;
use quorate_e2e::tools::scratch_folder;
use quorate_e2e::wait::until;
use quorate_e2e::{bft, mesh, service};
use quorate_harness::load::Load;
use quorate_harness::pause::PauseProbe;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::Effort;
use crate::table::{Goal, Samples, Table, figure};

const PAUSE_MILLIS_MAX: f64 = 100.0;
/// Over the full number of keys, this makes 100 MB.
const VALUE_BYTES: usize = 1000;
const RESOURCES: usize = 200;
const UNRELATED_SECRETS: usize = 500;
const RESIDENT: &str = r#"awk '/VmRSS/ { print $2 }' /proc/$(ctr -n k8s.io tasks list | awk -v id="$1" '$1 == id { print $2 }')/status"#;

pub async fn measure_planned_pauses(effort: Effort) -> Result<Table> {
    let title = "The longest pause in writes during a planned change, in ms. Targets are for the worst round.";
    let mut table = Table::new(title, &["", "Quorate", "target"]);
    let changes = [
        ("a rolling restart", STORE_KIND, [json!({}), json!({"faultInjection": true})]),
        ("from 3 members to 5", STORE_KIND, [json!({}), json!({"replicas": 5})]),
        ("from 5 members to 3", STORE_KIND, [json!({"replicas": 5}), json!({"replicas": 3})]),
        (
            "a rolling restart of a BftCluster",
            bft::KIND,
            [json!({}), json!({"faultInjection": true})],
        ),
    ];
    for (name, kind, mut specs) in changes {
        specs.iter_mut().for_each(|spec| spec["clientSecurity"] = "Plaintext".into());
        let round = async |bed: &LocalBed| {
            let (store, _) = Store::found_as(bed, kind, specs[0].clone()).await?;
            let probe =
                PauseProbe::start(&Vec::from_iter(store.addresses().await?.into_values())).await?;
            Store::found_as(bed, kind, specs[1].clone()).await?;
            Ok(probe.finish().await?.as_secs_f64() * 1e3)
        };
        let mut pauses = Vec::new();
        for _ in 0..effort.rounds {
            pauses.push(LocalBed::open().await?.run(round).await?);
        }
        let pauses = Samples::from_iter(pauses);
        table.add([
            name.into(),
            pauses.to_string(),
            Goal::AtMost(PAUSE_MILLIS_MAX).judge(pauses.max()),
        ]);
    }
    Ok(table)
}

pub async fn measure_backups(effort: Effort) -> Result<Table> {
    let names = [
        "import from etcd",
        "backup to a file",
        "backup to S3",
        "restore from a file",
        "restore from S3",
    ];
    let (s3, etcd, folder) = (S3::start().await?, EtcdCluster::start(1).await?, scratch_folder()?);
    let source = etcd.members[0].address;
    Load { clients: 256, connections: 4, keys: effort.keys, value_bytes: VALUE_BYTES }
        .fill(&[source])
        .await?;
    let mut rounds = Vec::new();
    for number in 0..effort.rounds {
        let (file, place) =
            (folder.path().join(number.to_string()), s3.location(&number.to_string()));
        let round = async |bed: &LocalBed| {
            let restoring = async |spec: Value, command: Option<String>| {
                let began = Instant::now();
                bed.apply(spec.clone()).await?;
                if let Some(command) = command {
                    bed.quorate(&command).await?;
                }
                Store::found(bed, spec).await.map(|_| began.elapsed())
            };
            let timed = async |command: &str| {
                let began = Instant::now();
                bed.quorate(command).await.map(|_| began.elapsed())
            };
            bed.put_secret("s3", &KEYS).await?;
            let spec = json!({"restoreFrom": {}, "backup": {"s3": place}});
            let import =
                restoring(spec.clone(), Some(format!("import kv --from http://{source}"))).await?;
            let backups =
                [timed(&format!("backup kv {}", file.display())).await?, timed("backup kv").await?];
            bed.destroy().await?;
            let from_file = restoring(spec, Some(format!("restore kv {}", file.display()))).await?;
            bed.destroy().await?;
            let from_s3 =
                restoring(json!({"restoreFrom": {"s3": place, "backup": "kv"}}), None).await?;
            Ok([import, backups[0], backups[1], from_file, from_s3])
        };
        rounds.push(LocalBed::open().await?.run(round).await?);
    }
    let title = format!(
        "Seconds, for {} keys of {VALUE_BYTES} bytes. A restore or an import ends at Ready.",
        effort.keys
    );
    let mut table = Table::new(title, &["", "Quorate"]);
    for (index, name) in names.into_iter().enumerate() {
        table.add([
            name.into(),
            Samples::from_iter(rounds.iter().map(|it| it[index].as_secs_f64())).to_string(),
        ]);
    }
    etcd.stop().await.map(|()| table)
}

/// One round, of an operator that has just been restarted.
pub async fn measure_operator_memory(effort: Effort) -> Result<Table> {
    let scenario = async |bed: &KindBed| {
        let mut table = Table::new(
            "The operator's resident memory, in MiB, at its highest.",
            &["", "Quorate", "target"],
        );
        let secret = |n| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": format!("other-{n}")}, "stringData": {"a": "x".repeat(100_000)}});
        bed.apply_object(&list((0..UNRELATED_SECRETS).map(secret))).await?;
        bed.crash_manager().await?;
        for kind in [STORE_KIND, bft::KIND, service::KIND, mesh::KIND] {
            bed.apply_object(&manifest_of(kind, &kind.to_lowercase(), json!({}))).await?;
        }
        bed.kubectl("wait quorate --all --for condition=Ready --timeout 5m").await?;
        let few = highest_resident(bed, 10 * effort.spell).await?;
        table.add(["one resource of each kind".into(), figure(few), Goal::AtMost(30.0).judge(few)]);

        let store = |n| manifest(&format!("idle-{n}"), json!({"nodeSelector": {"no": "node"}}));
        bed.apply_object(&list((4..RESOURCES).map(store))).await?;
        for count in (100..=3 * (RESOURCES - 4)).step_by(100).chain([3 * (RESOURCES - 4)]) {
            until("their pods", async || {
                sleep(effort.spell).await;
                let pods = bed.kubectl("get pods -o name").await?.matches("idle-").count();
                ensure!(pods >= count, "there are {pods}");
                Ok(())
            })
            .await?;
        }
        let many = highest_resident(bed, 10 * effort.spell).await?;
        table.add([format!("{RESOURCES} resources"), figure(many), Goal::AtMost(64.0).judge(many)]);
        Ok(table)
    };
    KindBed::open_alone().await?.run(scenario).await
}

fn list(items: impl Iterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items)})
}

async fn highest_resident(bed: &KindBed, during: Duration) -> Result<f64> {
    let holder = format!(
        "get lease quorate-operator -n {OPERATOR_NAMESPACE} -o jsonpath={{.spec.holderIdentity}}"
    );
    let container = bed.operator_faults().await?.container(&bed.kubectl(&holder).await?).await?;
    let (end, mut highest) = (Instant::now() + during, 0.0);
    while Instant::now() < end {
        let kibibytes: f64 =
            container.on_node(RESIDENT, &container.id).await?.trim().parse().context("VmRSS")?;
        highest = f64::max(highest, kibibytes / 1024.0);
        sleep(Duration::from_secs(1)).await;
    }
    Ok(highest)
}
