//! The node binary's command line.

/// Every value is text, so that a pod template can hold `$(POD_NAME)`.
pub struct Launch<'a> {
    pub role: &'a str,
    /// For a role that has a choice.
    pub protocol: Option<&'a str>,
    pub cluster_id: &'a str,
    pub name: &'a str,
    /// For a role that has a disk.
    pub data_dir: Option<&'a str>,
    /// Holds its token, and no other.
    pub token_file: &'a str,
    /// The address to listen on. `None` is every address, IPv4 and IPv6.
    pub host: Option<&'a str>,
    pub client_port: u16,
    pub peer_port: u16,
    /// Plain HTTP: `/livez`, `/readyz` and `/metrics`.
    pub probe_port: u16,
    pub admin_port: u16,
    /// `MutualTLS`, `TLS` or `Plaintext`.
    pub client_security: &'a str,
    pub fault_injection: bool,
}

impl Launch<'_> {
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![
            format!("--role={}", self.role),
            format!("--cluster={}", self.cluster_id),
            format!("--name={}", self.name),
            format!("--token-file={}", self.token_file),
            format!("--client-port={}", self.client_port),
            format!("--peer-port={}", self.peer_port),
            format!("--probe-port={}", self.probe_port),
            format!("--admin-port={}", self.admin_port),
            format!("--client-security={}", self.client_security),
        ];
        arguments.extend(self.data_dir.map(|dir| format!("--data-dir={dir}")));
        arguments.extend(self.protocol.map(|name| format!("--protocol={name}")));
        arguments.extend(self.host.map(|host| format!("--host={host}")));
        arguments.extend(self.fault_injection.then(|| "--fault-injection".into()));
        arguments
    }
}
