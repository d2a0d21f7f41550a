//! The core scenarios on kind, and what only Kubernetes has. `make test` sets the cluster up.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use quorate_crds::{MemberState, Status};
use quorate_e2e::bed::{
    ApiWrites, Bed, KindBed, NAME, OPERATOR_NAMESPACE, RELEASE, expect_event, expect_refused,
    has_condition, manifest, manifest_of,
};
use quorate_e2e::chaos::{Chaos, STORE_CHECKS};
use quorate_e2e::etcd::Etcdctl;
use quorate_e2e::mesh::{KIND, Mesh};
use quorate_e2e::mishap::Mishap;
use quorate_e2e::nodes::Node;
use quorate_e2e::store::{Fate, Store, finish_unharmed};
use quorate_e2e::tools::{quorate, repository, tool};
use quorate_e2e::wait::{stays, until};
use quorate_harness::faults::{Faults, Signal, output_of};
use quorate_harness::workload::Mix;
use serde_json::json;
use tokio::process::Command;

quorate_e2e::test_core_scenarios!(KindBed::open);

// Locally there are others like them, and `make soak` has long experiments on every kind.
quorate_e2e::test_scenarios! { KindBed::open =>
    a_store_switches_over_and_has_its_leader_replaced,
    an_experiment_on_a_store_passes_and_leaves_only_its_users_keys,
    an_experiment_on_a_bft_cluster_passes,
    an_experiment_on_a_service_passes_and_leaves_its_fleet_alone,
    an_experiment_on_a_mesh_passes
}

#[tokio::test]
async fn pods_are_restricted_spread_and_behind_the_service() -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let (store, _) = Store::found(bed, json!({})).await?;
        let lax = bed.kubectl("run lax --image localhost/quorate:dev --dry-run=server").await;
        ensure!(format!("{lax:?}").contains("restricted"), "the profile is not enforced: {lax:?}");

        let pods = bed.list("pods").await?;
        let nodes: BTreeSet<_> = pods.iter().map(|pod| pod["spec"]["nodeName"].as_str()).collect();
        ensure!(nodes.len() == 3, "the members are on {nodes:?}");
        ensure!(store.target.status().await?.holds(Status::SPREAD), "Spread does not hold");

        until("the Service and the disruption budget to count every member", async || {
            let slices = format!("endpointslices -l kubernetes.io/service-name={NAME}");
            let slices = bed.list(&slices).await?;
            let endpoints =
                slices.iter().filter_map(|slice| slice["endpoints"].as_array()).flatten();
            let ready = endpoints.filter(|it| it["conditions"]["ready"] == true).count();
            ensure!(ready == 3, "{ready} endpoints are ready");
            let budgets = bed.list("poddisruptionbudgets").await?;
            let allowed: Vec<_> =
                budgets.iter().map(|it| &it["status"]["disruptionsAllowed"]).collect();
            ensure!(allowed == [1], "{allowed:?} disruptions are allowed");
            Ok(())
        })
        .await?;

        let refusal = bed.refusal(&manifest(NAME, json!({"storage": {"size": "7Gi"}}))).await?;
        ensure!(refusal.contains("spec.storage.size cannot shrink"), "{refusal}");
        Ok(())
    };
    KindBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn certificates_and_advertised_urls_follow_the_spec_without_a_restart() -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let (store, roll) = Store::found(bed, json!({})).await?;
        let etcdctl = Etcdctl::with(&store.target.client_credentials().await?)?;
        let lists = async |url: &str| {
            let members =
                etcdctl.run(&bed.client_port(&store.target).await?, "member list").await?;
            ensure!(members.contains(url), "{members}");
            Ok(())
        };
        lists(&format!("https://kv-store-1.kv-peers.{}.svc.cluster.local:2379", bed.namespace))
            .await?;

        let urls = ["https://$(POD_NAME).example.com:443"];
        bed.apply(json!({"advertisedURLs": urls, "clientCertificates": [{"name": "app"}]})).await?;
        until("the new URLs", async || lists("https://kv-store-1.example.com:443").await).await?;
        until("the user's Secret", async || bed.kubectl("get secret kv-client-app").await).await?;
        bed.apply(json!({})).await?;
        bed.kubectl("wait secret/kv-client-app --for delete --timeout 2m").await?;
        store.expect(&roll, &[]).await.map(drop)
    };
    KindBed::open().await?.run(scenario).await
}

/// Kind does not enforce a NetworkPolicy, so this checks whom it selects.
#[tokio::test]
async fn pod_settings_take_effect_and_are_undone() -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let linux = json!([{"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]}]);
        let spec = json!({
            "replicas": 1,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": linux}],
            }}},
            "tolerations": [{"key": "dedicated", "operator": "Exists"}],
            "priorityClassName": "system-cluster-critical",
            "imagePullSecrets": [{"name": "registry"}],
            "podSecurityContext": {"runAsUser": 1_000_680_000},
            "podLabels": {"team": "data"},
            "podAnnotations": {"note": "a: b"},
            "service": {"type": "NodePort", "annotations": {"tier": "gold"}},
            "networkPolicy": true,
        });
        let (store, _) = Store::found(bed, spec.clone()).await?;
        let pod = bed.list("pods").await?.remove(0);
        let places = [
            ("/nodeSelector", "/spec/nodeSelector"),
            ("/affinity/nodeAffinity", "/spec/affinity/nodeAffinity"),
            ("/tolerations/0", "/spec/tolerations/0"),
            ("/priorityClassName", "/spec/priorityClassName"),
            ("/imagePullSecrets", "/spec/imagePullSecrets"),
            ("/podSecurityContext/runAsUser", "/spec/securityContext/runAsUser"),
            ("/podLabels/team", "/metadata/labels/team"),
            ("/podAnnotations/note", "/metadata/annotations/note"),
        ];
        for (field, place) in places {
            ensure!(pod.pointer(place) == spec.pointer(field), "{field} is not in {pod}");
        }
        ensure!(pod["spec"]["affinity"]["podAntiAffinity"].is_object(), "the default is gone");
        let service = "get service kv -o jsonpath={.spec.type},{.metadata.annotations.tier}";
        ensure!(bed.kubectl(service).await?.trim() == "NodePort,gold", "the Service is as before");

        let rules = bed.list("networkpolicies").await?.remove(0)["spec"]["ingress"].take();
        let pods_let_in = async |port: u16| {
            let mut rules = rules.as_array().into_iter().flatten();
            let from =
                &rules.find(|it| it["ports"][0]["port"] == port).context("no rule")?["from"][0];
            let labels = from["podSelector"]["matchLabels"].as_object().into_iter().flatten();
            let labels: Vec<_> =
                labels.map(|(key, it)| format!("{key}={}", it.as_str().unwrap_or(""))).collect();
            let namespace =
                &from["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"];
            let namespace = namespace.as_str().unwrap_or(&bed.namespace);
            bed.kubectl(&format!("get pods -o name -n {namespace} -l {}", labels.join(","))).await
        };
        ensure!(pods_let_in(2380).await?.trim() == "pod/kv-store-0", "peers: {rules}");
        ensure!(pods_let_in(2382).await?.starts_with("pod/quorate-operator"), "admin: {rules}");

        bed.apply(json!({"replicas": 1, "podSecurityContext": spec["podSecurityContext"]})).await?;
        until("the defaults", async || {
            let pods = bed.list("pods").await?;
            ensure!(
                pods.iter().all(|it| it["spec"]["nodeSelector"].is_null()),
                "the pod is as before"
            );
            ensure!(bed.list("networkpolicies").await?.is_empty(), "the policy remains");
            ensure!(bed.kubectl(service).await?.trim() == "ClusterIP,", "the Service is as before");
            store.ready().await.map(drop)
        })
        .await?;

        bed.kubectl("scale paxosstore/kv --replicas 2").await?;
        bed.kubectl("wait paxosstore/kv --for jsonpath={.status.healthy}=2/2 --timeout 2m").await?;
        bed.kubectl("scale paxosstore/kv --current-replicas 2 --replicas 1").await?;
        bed.kubectl("wait pvc/data-kv-store-1 --for delete --timeout 2m").await.map(drop)
    };
    KindBed::open().await?.run(scenario).await
}

/// Kind has no resizer, so the test itself says when a volume has grown.
#[tokio::test]
async fn volumes_grow_under_running_pods() -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let usual = bed.kubectl("get storageclass standard -o jsonpath={.provisioner}").await?;
        let class = [false, true].map(|expands| {
            json!({
                "apiVersion": "storage.k8s.io/v1",
                "kind": "StorageClass",
                "metadata": {"name": bed.namespace},
                "provisioner": usual,
                "volumeBindingMode": "WaitForFirstConsumer",
                "allowVolumeExpansion": expands,
            })
        });
        let spec = |size| json!({"replicas": 1, "storage": {"size": size, "storageClassName": bed.namespace}});
        bed.apply_object(&class[0]).await?;
        let (store, roll) = Store::found(bed, spec("1Gi")).await?;
        let is_held_back = async |reason| store.has_condition(Status::READY, false, reason).await;

        bed.apply(spec("2Gi")).await?;
        until("the refusal", async || is_held_back("VolumeCannotGrow").await).await?;
        bed.apply_object(&class[1]).await?;
        let status = until("the patch", async || is_held_back("VolumesGrowing").await).await?;
        ensure!(status.quota.as_deref() == Some("230Mi"), "the quota is ahead of the volume");
        let sizes = bed.kubectl("get statefulset,pvc -o jsonpath={..requests.storage}").await?;
        ensure!(sizes == "2Gi 2Gi", "the template and the claim ask for {sizes}");
        let grown = json!({"status": {"capacity": {"storage": "2Gi"}}});
        bed.kubectl(&format!("patch pvc data-kv-store-0 --subresource status -p {grown}")).await?;
        store.expect(&roll, &[]).await?;
        ensure!(
            store.is_ready().await?.quota.as_deref() == Some("460Mi"),
            "the quota has not grown"
        );
        bed.kubectl(&format!("delete storageclass {}", bed.namespace)).await.map(drop)
    };
    KindBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn a_bad_image_stops_at_one_pod_and_reverting_mends_it() -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let (store, roll) = Store::found(bed, json!({})).await?;
        let workload = store.roaming_workload().await?;
        bed.apply(json!({"image": "localhost/quorate:absent"})).await?;
        let is_one_down = async || {
            let status = store.has_condition(Status::READY, false, "MembersUnhealthy").await?;
            ensure!(
                status.healthy.as_deref() == Some("2/3")
                    && json!(status).to_string().contains("Image"),
                "{status:?}"
            );
            Ok(status.members.into_iter().find(|it| it.state != MemberState::Healthy))
        };
        let victim = until("one pod to fail", &is_one_down).await?.context("all are healthy")?.name;
        stays("no other follows", async || is_one_down().await.map(drop)).await?;
        bed.apply(json!({})).await?;
        store.expect(&roll, &[(&victim, Fate::Restarted)]).await?;
        finish_unharmed(workload).await.map(drop)
    };
    KindBed::open().await?.run(scenario).await
}

#[tokio::test]
async fn an_operator_at_rest_writes_nothing() -> Result<()> {
    /// Several of the operator's passes over a ready resource.
    const QUIET: Duration = Duration::from_secs(12);
    let scenario = async |bed: &KindBed| {
        let writes = ApiWrites::watch(bed).await?;
        let (store, _) = Store::found(bed, json!({})).await?;
        let workload = store.workload(Mix::ReadsAndWrites).await?;
        for (name, spec) in [("few", json!({})), ("all", json!({"placement": "EveryNode"}))] {
            bed.apply_object(&manifest_of(KIND, name, spec)).await?;
            bed.kubectl(&format!("wait fdmesh/{name} --for condition=Ready --timeout 2m")).await?;
        }
        // The namespaces of earlier tests may still be going away.
        until("a quiet spell", async || {
            let before = writes.total().await?;
            tokio::time::sleep(QUIET).await;
            let made = writes.total().await? - before;
            ensure!(made == 0, "the operator made {made} writes in {QUIET:?}");
            Ok(())
        })
        .await?;
        workload.finish().await?;
        Ok(())
    };
    KindBed::open_alone().await?.run(scenario).await
}

#[tokio::test]
async fn a_mesh_on_every_node_finds_a_one_way_cut_on_either_network() -> Result<()> {
    for is_on_host in [false, true] {
        let scenario = async |bed: &KindBed| {
            if is_on_host {
                bed.allow_host_network().await?;
            }
            let spec = json!({"placement": "EveryNode", "hostNetwork": is_on_host});
            let (mesh, status) = Mesh::found(bed, spec).await?;
            ensure!(
                status.members.len() == bed.list("nodes").await?.len(),
                "a tainted node lacks a pod"
            );
            let [viewer, from, to, ..] = &status.members[..] else { anyhow::bail!("{status:?}") };
            let [from_pod, to_pod] =
                [from, to].map(|member| member.pod.clone().unwrap_or_default());
            let address = async |pod| {
                bed.kubectl(&format!("get pod {pod} -o jsonpath={{.status.podIP}}")).await
            };
            let events = mesh.follow(&viewer.name, None).await?;

            let node = Node { bed, name: to.name.clone() };
            node.cut(&address(&from_pod).await?, &address(&to_pod).await?).await?;
            let reported = async {
                events.expect(json!({"type": "LinkCut", "from": from.name, "to": to.name, "oneWay": true})).await?;
                let words = format!("{to_pod} on node {} does not hear pod {from_pod}", to.name);
                expect_event(bed, "LinkCut", &words).await?;
                let cuts = has_condition(&mesh.target, Status::READY, false, "LinksCut").await?.cut_links;
                ensure!(json!(cuts) == json!([{"from": from.name, "to": to.name, "oneWay": true}]), "{cuts:?}");
                let series = format!(r#"link_cut{{from="{}",one_way="true",to="{}"}} 1"#, from.name, to.name);
                ensure!(mesh.metrics(&viewer.name).await?.contains(&series), "the metrics lack {series}");
                let drawn = output_of(quorate()?.args(["status", NAME, "-n", &bed.namespace])).await?;
                ensure!(drawn.matches("SILENT").count() == 1 && !drawn.contains("no answer"), "{drawn}");
                Ok(())
            }
            .await;
            node.mend().await?;
            reported?;
            events.expect(json!({"type": "LinkRestored"})).await?;
            let healed = mesh.ready().await?;
            ensure!(healed.members == status.members && healed.history.is_empty(), "{healed:?}");
            Ok(())
        };
        KindBed::open().await?.run(scenario).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_standby_operator_takes_over_from_a_frozen_one_which_then_gives_way() -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let holder = format!(
            "get lease quorate-operator -n {OPERATOR_NAMESPACE} -o jsonpath={{.spec.holderIdentity}}"
        );
        let (store, roll) = Store::found(bed, json!({"replicas": 1})).await?;
        let (operator, first) = (bed.operator_faults().await?, bed.kubectl(&holder).await?);
        let frozen = operator.process(&first).await?;
        operator.signal(&[&first], Signal::SIGSTOP).await?;
        let taken_over = async {
            bed.apply(json!({"replicas": 1, "faultInjection": true})).await?;
            store.expect(&roll, &roll.all(Fate::Restarted)).await
        }
        .await;
        operator.signal(&[&first], Signal::SIGCONT).await?;
        taken_over?;
        until("the old leader to end", async || {
            ensure!(operator.process(&first).await? != frozen, "its container is the same");
            Ok(())
        })
        .await?;
        ensure!(bed.kubectl(&holder).await? != first, "it has the lease again");
        Ok(())
    };
    KindBed::open_alone().await?.run(scenario).await
}

async fn helm(words: &str) -> Result<String> {
    let mut command = tool("helm")?;
    command.current_dir(repository()).args(["--namespace", OPERATOR_NAMESPACE]);
    Ok(output_of(command.args(words.split(' '))).await?)
}

#[tokio::test]
async fn helm_upgrade_and_uninstall_keep_the_definitions_and_the_data() -> Result<()> {
    const NEXT_IMAGE: &str = "localhost/quorate:next";
    const DEFINITION: &str = "customresourcedefinition/paxosstores.quorate.dev";
    let scenario = async |bed: &KindBed| {
        let (store, roll) = Store::found(bed, json!({})).await?;
        let workload = store.workload(Mix::ReadsAndWrites).await?;
        let mut values = tempfile::NamedTempFile::new()?;
        values.write_all(helm(&format!("get values {RELEASE} -o yaml")).await?.as_bytes())?;
        let install = format!(
            "upgrade --install --wait {RELEASE} charts/quorate -f {}",
            values.path().display()
        );

        // The definition stands in for an older release's, which lacks a column.
        let columns =
            format!("get {DEFINITION} -o jsonpath={{..additionalPrinterColumns[*].name}}");
        let all_columns = bed.kubectl(&columns).await?;
        let older =
            json!([{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns/0"}]);
        bed.kubectl(&format!("patch {DEFINITION} --type json -p {older}")).await?;
        ensure!(bed.kubectl(&columns).await? != all_columns, "the definition is unchanged");
        helm(&install).await?;
        ensure!(bed.kubectl(&columns).await? == all_columns, "the upgrade left the old definition");

        helm(&format!("uninstall --wait {RELEASE}")).await?;
        let without_operator = async {
            until("the operator to go", async || {
                let pods = bed.list(&format!("pods -n {OPERATOR_NAMESPACE}")).await?;
                ensure!(pods.is_empty(), "it still has a pod");
                Ok(())
            })
            .await?;
            workload.await_progress(|_| true).await?;
            let folder = tempfile::tempdir()?;
            bed.quorate(&format!("backup kv {}/copy", folder.path().display())).await?;
            ensure!(
                bed.quorate("status kv").await?.matches("agrees").count() == 3,
                "a digest is missing"
            );

            // It comes back as another image, and with rights in this namespace alone.
            let mut load = Command::new(repository().join("e2e/kind/cluster.sh"));
            output_of(Command::new("docker").args(["tag", "localhost/quorate:dev", NEXT_IMAGE]))
                .await?;
            output_of(load.args(["load", NEXT_IMAGE])).await?;
            helm(&format!("{install} --set watchNamespace={},image.tag=next", bed.namespace))
                .await?;
            let roll = store.expect(&roll, &[]).await?;
            let account = format!("system:serviceaccount:{OPERATOR_NAMESPACE}:quorate-operator");
            let elsewhere =
                bed.kubectl(&format!("auth can-i get secrets -n default --as {account}")).await;
            ensure!(elsewhere.is_err(), "it can read other namespaces' Secrets");
            Mishap::LostVolume.befall(&store, &roll, &roll.leader).await
        }
        .await;
        // The other tests need the operator back, whatever became of this one.
        helm(&install).await?;

        store.expect(&without_operator?, &[]).await?;
        workload.finish().await?;
        Ok(())
    };
    KindBed::open_alone().await?.run(scenario).await
}

/// The user has no more rights than docs/chaos.md lists for it.
#[tokio::test]
async fn a_game_day_needs_only_the_right_to_delete_pods_and_a_confirmation() -> Result<()> {
    let scenario = async |bed: &KindBed| {
        let (store, roll) = Store::found(bed, json!({})).await?;
        bed.kubectl("create serviceaccount player").await?;
        let grant = async |role: &str, rule: &str| {
            bed.kubectl(&format!("create role {role} {rule}")).await?;
            let account = format!("--serviceaccount {}:player", bed.namespace);
            bed.kubectl(&format!("create rolebinding {role} --role {role} {account}")).await
        };
        grant("look", "--verb get --resource paxosstores,pods").await?;
        grant("connect", "--verb get,create --resource pods/portforward").await?;
        grant("client", "--verb get --resource secrets --resource-name kv-client").await?;
        let mut config: serde_json::Value =
            serde_json::from_str(&bed.kubectl("config view --minify --raw -o json").await?)?;
        config["users"][0]["user"] =
            json!({"token": bed.kubectl("create token player").await?.trim()});
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(config.to_string().as_bytes())?;
        let player = format!("--kubeconfig={}", file.path().display());

        let try_out = async |words| bed.quorate(&format!("chaos kv {player} {words}")).await;
        expect_refused(try_out("--yes").await, "could not delete Pod kv-store-")?;
        grant("kill", "--verb delete --resource pods").await?;
        until("the right", async || try_out("--dry-run").await).await?;
        expect_refused(try_out("--fault kill").await, "--yes goes ahead")?;
        expect_refused(try_out("--fault freeze --yes").await, "needs spec.faultInjection")?;
        store.expect(&roll, &[]).await?;

        Chaos::pass(bed, &[&player, "--fault", "kill store-2", "--yes"], STORE_CHECKS).await?;
        store.expect(&roll, &[("kv-store-2", Fate::Restarted)]).await.map(drop)
    };
    KindBed::open().await?.run(scenario).await
}
