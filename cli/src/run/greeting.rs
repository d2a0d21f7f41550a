//! How to connect, as commands to paste.

use std::net::SocketAddr;
use std::path::Path;

use quorate_access::ResourceFolder;
use quorate_crds::{ClientApi, ClientSecurity};

pub fn greeting(
    folder: &ResourceFolder,
    api: ClientApi,
    security: ClientSecurity,
    addresses: &[SocketAddr],
) -> String {
    let url = |address| format!("{}://{address}", security.scheme());
    let urls: Vec<String> = addresses.iter().map(url).collect();
    let flags: &[_] = match security {
        ClientSecurity::MutualTls => {
            &[("cacert", "ca.crt"), ("cert", "tls.crt"), ("key", "tls.key")]
        }
        ClientSecurity::Tls => &[("cacert", "ca.crt")],
        ClientSecurity::Plaintext => &[],
    };
    // etcdctl and curl happen to spell these alike.
    let flag = |(flag, file): &(&str, &str)| {
        format!(" --{flag} {}", quoted(&folder.client_credentials().join(file)))
    };
    let tls: String = flags.iter().map(flag).collect();
    let (name, dir) = (&folder.name, quoted(folder.run.path()));
    let (all, first) = (urls.join(","), urls.first().map_or("", String::as_str));
    let status = format!("quorate status {name} --dir {dir}");
    let commands = match api {
        ClientApi::KeyValue => vec![
            format!("quorate put {name} HELLO WORLD --dir {dir}"),
            format!("quorate shell {name} --dir {dir}"),
            status,
            format!("etcdctl --endpoints {all}{tls} get HELLO"),
            format!("curl{tls} {first}/v1/kv/HELLO"),
        ],
        ClientApi::Reservations => vec![
            format!("quorate manager {name} MTLM1111 list --dir {dir}"),
            format!("quorate customer {name} MTLU1111 --dir {dir}"),
            status,
            format!("curl{tls} '{first}/fe?wsdl'"),
            format!("curl{tls} {first}/v1/openapi.json"),
        ],
        ClientApi::Mesh => vec![
            status,
            format!("curl{tls} {first}/v1/members"),
            format!("curl --no-buffer{tls} {first}/v1/events"),
        ],
    };
    let commands = commands.join("\n  ");
    format!("\n{name} is ready. From another terminal, in this folder:\n\n  {commands}\n\n")
}

fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
