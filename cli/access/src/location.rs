//! Where to look for a resource.

use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use crate::{AccessError, Finder, RunFolder, Target};

/// The default is the current kube context and its namespace.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Where the resource is")]
pub struct Location {
    /// The folder of a local `quorate run`, instead of a Kubernetes cluster
    #[arg(long, global = true, conflicts_with_all = ["namespace", "context", "kubeconfig"])]
    pub dir: Option<PathBuf>,
    /// The namespace [default: that of the context]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

impl Location {
    /// Fails unless the resource exists. A local one need not be running.
    pub async fn open(&self, name: &str) -> Result<Target, AccessError> {
        match &self.dir {
            Some(dir) => Target::local(RunFolder::new(dir), name),
            None => Target::on_cluster(self.client().await?, name).await,
        }
    }

    pub async fn finder(&self, in_every_namespace: bool) -> Result<Finder, AccessError> {
        Ok(match &self.dir {
            Some(dir) => Finder::local(RunFolder::new(dir)),
            None => Finder::on_cluster(self.client().await?, in_every_namespace),
        })
    }

    /// A client whose default namespace is the chosen one.
    pub async fn client(&self) -> Result<Client, AccessError> {
        fn unusable(error: impl ToString) -> AccessError {
            AccessError::Kubeconfig(error.to_string())
        }
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => {
                let file = Kubeconfig::read_from(path).map_err(unusable)?;
                Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)?
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await.map_err(unusable)?,
            (None, None) => Config::infer().await.map_err(unusable)?,
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Client::try_from(config).map_err(unusable)
    }
}
