//! How to connect, as commands to paste.

use std::path::Path;

use quorate_access::ResourceFolder;
use quorate_crds::ClientSecurity;

use super::platform::HOST;

pub fn greeting(folder: &ResourceFolder, security: ClientSecurity, ports: &[u16]) -> String {
    let url = |port: &u16| format!("{}://{HOST}:{port}", security.scheme());
    let urls: Vec<String> = ports.iter().map(url).collect();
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
    format!(
        "
{name} is ready. From another terminal, in this folder:

  quorate put {name} HELLO WORLD --dir {dir}
  quorate shell {name} --dir {dir}
  quorate status {name} --dir {dir}
  etcdctl --endpoints {all}{tls} get HELLO
  curl{tls} {first}/v1/kv/HELLO

"
    )
}

fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
