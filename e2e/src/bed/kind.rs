//! A namespace on the kind cluster of `$KUBECONFIG`, where the operator is already installed.

use std::ffi::OsString;
use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use quorate_access::{Location, Target};
use quorate_admin::tls::Credentials;
use quorate_crds::names;
use quorate_harness::faults::{Faults, PodFaults, Signal, output_of};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Bed, ClientPort, LOG_LINES_SHOWN, NAME, manifest_of, section};
use crate::tools::tool;
use crate::wait::until;

pub const OPERATOR_NAMESPACE: &str = "quorate-system";
pub const RELEASE: &str = "quorate";

const BEDS_AT_ONCE_MAX: u32 = 4;
/// A bed holds one permit, or all of them to have the operator to itself.
static OPERATOR: Semaphore = Semaphore::const_new(BEDS_AT_ONCE_MAX as usize);

pub struct KindBed {
    pub namespace: String,
    client: kube::Client,
    permit: SemaphorePermit<'static>,
}

impl KindBed {
    pub async fn open() -> Result<Self> {
        Self::with(OPERATOR.acquire().await?).await
    }

    /// For a scenario that disturbs the operator, or needs it to be undisturbed.
    pub async fn open_alone() -> Result<Self> {
        Self::with(OPERATOR.acquire_many(BEDS_AT_ONCE_MAX).await?).await
    }

    async fn with(permit: SemaphorePermit<'static>) -> Result<Self> {
        // The tests kill the operator and uninstall it, so the user's usual cluster is off limits.
        let kubeconfig = std::env::var_os("KUBECONFIG").context("$KUBECONFIG is not set")?;
        let context = output_of(tool("kubectl")?.args(["config", "current-context"])).await?;
        ensure!(context.starts_with("kind-"), "{} is not a kind cluster", context.trim());

        let namespace = format!("e2e-{:08x}", fastrand::u32(..));
        let location = Location {
            namespace: Some(namespace.clone()),
            kubeconfig: Some(kubeconfig.into()),
            ..Location::default()
        };
        let bed = Self { namespace, client: location.client().await?, permit };
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let metadata = json!({"name": bed.namespace, "labels": labels});
        bed.apply_object(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
            .await?;
        Ok(bed)
    }

    pub async fn allow_host_network(&self) -> Result<()> {
        let label = "pod-security.kubernetes.io/enforce=privileged";
        self.kubectl(&format!("label --overwrite namespace {} {label}", self.namespace))
            .await
            .map(drop)
    }

    pub async fn operator_faults(&self) -> Result<PodFaults> {
        ensure!(self.permit.num_permits() > 1, "other beds are using the operator");
        Ok(PodFaults::within(self.client.clone(), OPERATOR_NAMESPACE))
    }

    /// `words` are split at spaces.
    pub async fn kubectl(&self, words: &str) -> Result<String> {
        Ok(output_of(self.kubectl_command()?.args(words.split_whitespace())).await?)
    }

    /// The items of a `kubectl get` that gives a list.
    pub async fn list(&self, what: &str) -> Result<Vec<Value>> {
        let mut list: Value =
            serde_json::from_str(&self.kubectl(&format!("get {what} -o json")).await?)?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    pub async fn apply_object(&self, object: &Value) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(object.to_string().as_bytes())?;
        output_of(self.kubectl_command()?.args(["apply", "-f"]).arg(file.path())).await?;
        Ok(())
    }

    async fn entry(&self, secret: &str, key: &str) -> Result<String> {
        let template = format!("--output=go-template={{{{index .data {key:?} | base64decode}}}}");
        Ok(output_of(self.kubectl_command()?.args(["get", "secret", secret, &template])).await?)
    }

    fn kubectl_command(&self) -> Result<Command> {
        let mut command = tool("kubectl")?;
        command.args(["--namespace", &self.namespace]);
        Ok(command)
    }

    async fn operator_pods(&self) -> Result<Vec<String>> {
        let pods = self.list(&format!("pods -n {OPERATOR_NAMESPACE}")).await?;
        let live = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        Ok(live.filter_map(|pod| Some(pod["metadata"]["name"].as_str()?.into())).collect())
    }
}

impl Bed for KindBed {
    type Faults = PodFaults;

    async fn apply_as(&self, kind: &str, spec: Value) -> Result<Target> {
        self.apply_object(&manifest_of(kind, NAME, spec)).await?;
        Ok(Target::on_cluster(self.client.clone(), NAME).await?)
    }

    async fn refusal(&self, manifest: &Value) -> Result<String> {
        match self.apply_object(manifest).await {
            Ok(()) => bail!("it was accepted"),
            // kubectl may quote the whole manifest, and with it every field.
            Err(error) => {
                let is_quote = |line: &&str| line.contains("apiVersion");
                Ok(error.to_string().lines().filter(|line| !is_quote(line)).collect())
            }
        }
    }

    async fn delete(&self) -> Result<()> {
        self.kubectl("delete quorate --all --timeout 2m").await?;
        until("the pods to go", async || {
            ensure!(self.list("pods").await?.is_empty(), "some are left");
            Ok(())
        })
        .await
    }

    async fn destroy(&self) -> Result<()> {
        self.delete().await?;
        self.kubectl(&format!("delete pvc,secret -l {}={NAME} --timeout 2m", names::INSTANCE_LABEL))
            .await
            .map(drop)
    }

    fn location(&self) -> [OsString; 2] {
        ["--namespace", &self.namespace].map(OsString::from)
    }

    async fn put_secret(&self, name: &str, entries: &[(&str, &str)]) -> Result<()> {
        let entries = Value::from_iter(entries.iter().copied());
        self.apply_object(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": entries})).await
    }

    async fn credentials_of(&self, user: &str) -> Result<Credentials> {
        let entry = async |key| self.entry(&names::user_secret(NAME, user), key).await;
        Ok(Credentials {
            ca: entry("ca.crt").await?,
            certificate: entry("tls.crt").await?,
            key: entry("tls.key").await?,
        })
    }

    async fn evidence(&self, member: &str) -> Result<Value> {
        let name = names::evidence_secret(member);
        ensure!(self.entry(&name, "log").await?.contains("starting"), "the log is missing");
        Ok(serde_json::from_str(&self.entry(&name, "evidence.json").await?)?)
    }

    fn faults(&self, _: &Target) -> PodFaults {
        PodFaults::within(self.client.clone(), &self.namespace)
    }

    async fn crash_manager(&self) -> Result<()> {
        let operator = self.operator_faults().await?;
        let pods = self.operator_pods().await?;
        let pods: Vec<_> = pods.iter().map(String::as_str).collect();
        let first = pods.first().context("the operator has no pod")?;
        let killed = operator.process(first).await?;
        operator.signal(&pods, Signal::SIGKILL).await?;
        until("the operator to start again", async || {
            ensure!(operator.process(first).await? != killed, "its container is the same");
            Ok(())
        })
        .await
    }

    async fn client_port(&self, target: &Target) -> Result<ClientPort> {
        let mut command = self.kubectl_command()?;
        command.args(["port-forward", "--address=127.0.0.1", &format!("service/{NAME}")]);
        command
            .arg(format!(":{}", target.client_api().port()))
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut forwarder = command.spawn()?;
        let mut line = String::new();
        let output = forwarder.stdout.as_mut().context("its output is not piped")?;
        BufReader::new(output).read_line(&mut line).await?;
        let port = line.split_once("127.0.0.1:").and_then(|(_, rest)| rest.split(' ').next());
        let port = port.context("kubectl forwarded no port")?.parse()?;
        Ok(ClientPort { port, _forwarder: Some(forwarder) })
    }

    async fn events(&self) -> Result<String> {
        let events = self
            .list("events --field-selector involvedObject.apiVersion=quorate.dev/v1alpha1")
            .await?;
        Ok(events.iter().map(|it| format!("{} {}\n", it["reason"], it["message"])).collect())
    }

    async fn diagnostics(&self) -> String {
        let members =
            format!("-l {}={NAME} --prefix --tail {LOG_LINES_SHOWN}", names::INSTANCE_LABEL);
        let mut text = String::new();
        for words in [
            "get quorate -o yaml",
            "get pods,pvc -o wide",
            "events",
            &format!("logs {members}"),
            &format!("logs {members} --previous --ignore-errors"),
        ] {
            text += &section(
                &format!("kubectl -n {} {words}", self.namespace),
                self.kubectl(words).await,
            );
        }
        for pod in self.operator_pods().await.unwrap_or_default() {
            let log =
                self.kubectl(&format!("logs -n {OPERATOR_NAMESPACE} {pod}")).await.map(|log| {
                    let ours =
                        log.split_inclusive('\n').filter(|line| line.contains(&self.namespace));
                    ours.collect()
                });
            text += &section(&pod, log);
        }
        text
    }

    async fn close(self, _: bool) -> Result<()> {
        self.kubectl(&format!("delete namespace {} --wait=false", self.namespace)).await.map(drop)
    }
}

/// Has the API server count the operator's writes, even those that change nothing, by giving them a
/// flow schema of their own.
pub struct ApiWrites<'a>(&'a KindBed);

impl<'a> ApiWrites<'a> {
    const SCHEMA: &'static str = "quorate-operator-writes";

    pub async fn watch(bed: &'a KindBed) -> Result<Self> {
        let group = format!("system:serviceaccounts:{OPERATOR_NAMESPACE}");
        let rule = json!({
            "subjects": [{"kind": "Group", "group": {"name": group}}],
            "resourceRules": [{
                "verbs": ["create", "update", "patch", "delete", "deletecollection"],
                // All that it may write to, but for the lease that it renews.
                "apiGroups": ["", "apps", "policy", "networking.k8s.io", "events.k8s.io", names::GROUP],
                "resources": ["*"],
                "namespaces": ["*"],
                "clusterScope": true,
            }],
        });
        let schema = json!({
            "apiVersion": "flowcontrol.apiserver.k8s.io/v1",
            "kind": "FlowSchema",
            "metadata": {"name": Self::SCHEMA},
            // Just ahead of the schema for all service accounts, and at the same level.
            "spec": {
                "matchingPrecedence": 8999,
                "priorityLevelConfiguration": {"name": "workload-low"},
                "rules": [rule],
            },
        });
        bed.apply_object(&schema).await?;
        Ok(Self(bed))
    }

    /// Fails until there has been a write, so that a broken count cannot pass for a quiet operator.
    pub async fn total(&self) -> Result<u64> {
        let series = format!(
            "apiserver_flowcontrol_dispatched_requests_total{{flow_schema=\"{}\"",
            Self::SCHEMA
        );
        let metrics = self.0.kubectl("get --raw /metrics").await?;
        let line = metrics.lines().find(|line| line.starts_with(&series));
        Ok(line
            .and_then(|line| line.rsplit(' ').next())
            .context("no write was counted")?
            .parse()?)
    }
}
