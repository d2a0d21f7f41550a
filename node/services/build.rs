use prost::Message;

const FILES: [&str; 7] = ["kv", "watch", "lease", "concurrency", "maintenance", "auth", "internal"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(FILES.map(|name| format!("{name}.proto")), ["proto"])?;
    // As etcd's JSON gateway reads and writes them.
    pbjson_build::Builder::new()
        .register_descriptors(&descriptors.encode_to_vec())?
        .preserve_proto_field_names()
        .ignore_unknown_fields()
        .build(&[".etcd"])?;
    prost_build::Config::new().bytes(["."]).compile_fds(descriptors)?;
    Ok(())
}
